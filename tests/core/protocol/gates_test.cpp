// The expected results come from "Gates" in docs/moves.md, and from docs/live-moves.md.
#include "core/protocol/gates.h"

#include <gmock/gmock.h>

#include "tests/core/protocol/builders.h"

namespace rehome::testing {
namespace {

using ::testing::HasSubstr;

// Returns the refusal's code, or "ok" if there is no refusal.
std::string verdict(const std::optional<Refusal>& objection) {
  return objection ? text("{}", objection->code) : "ok";
}
std::string gate(const Evidence& evidence) { return verdict(objection_to_advancing(evidence)); }
std::string gate_message(const Evidence& evidence) { return objection_to_advancing(evidence).value().error; }

// One change to a report, and the code with which the gate must then refuse.
struct ReportFault {
  const char* what;
  const char* code;
  void (*spoil)(Report&);
};

// Checks that the gate is open, and that each fault alone closes it with a refusal that names the box. So
// does the loss of the report, with `code_if_missing`.
void expect_gate_needs(const Evidence& good, Part role, const BoxName& box, const char* code_if_missing,
                       const std::vector<ReportFault>& faults) {
  SCOPED_TRACE(text("the {} {}, in state {} of the mode {}", role, box, good.move().state, good.move().mode));
  ASSERT_EQ(gate(good), "ok");
  for (const ReportFault& fault : faults) {
    Evidence spoiled = good;
    fault.spoil(report_in(spoiled, role, box));
    ASSERT_EQ(gate(spoiled), fault.code) << fault.what;
    EXPECT_THAT(gate_message(spoiled), HasSubstr(box.str())) << fault.what;
  }
  Evidence missing = good;
  std::erase_if(missing.reports, [&](const Report& each) { return each.role == role && each.box == box; });
  EXPECT_EQ(gate(missing), code_if_missing) << "no report";
}

const ReportFault stale{"stale", "report_stale", [](Report& r) { r.at = stale_time; }};
const ReportFault not_held{"not held", "not_stopped", [](Report& r) { r.findings.held = false; }};
const ReportFault not_fenced{"not fenced", "not_stopped", [](Report& r) { r.findings.fenced = false; }};
const ReportFault not_proven{"stop not proven", "not_stopped", [](Report& r) { r.findings.stopped = false; }};
const ReportFault has_failed{"failed", "not_settled", mark_failed};
const ReportFault half_done{"a file operation is unfinished", "not_settled",
                            [](Report& r) { r.findings.unfinished = true; }};

TEST(Gates, SealNeedsAFreshProofOfTheStopFromEverySource) {
  for (const Mode mode : {Mode::offline, Mode::live}) {
    const Evidence good = evidence_in(State::stopping, mode);
    for (const BoxName& box : good.move().boxes)
      expect_gate_needs(good, Part::source, box, "not_stopped", {stale, not_held, not_fenced, not_proven});
  }
}

TEST(Gates, AReportIsFreshUntilItIsAsOldAsSilentAfter) {
  Evidence evidence = evidence_in(State::stopping);
  report_in(evidence, Part::source, ie1).at = stale_time + 1ms;
  EXPECT_EQ(gate(evidence), "ok");
  evidence.silent_after -= 1ms;
  EXPECT_EQ(gate(evidence), "report_stale");
}

TEST(Gates, SealNeedsAFleetEntryFromEverySourceThatNoLongerServesTheHost) {
  for (const BoxName& box : {ie1, ie2}) {
    SCOPED_TRACE(box.str());
    Evidence evidence = evidence_in(State::stopping);
    evidence.fleet.boxes.at(box).hosts = {{.host = acme}};
    EXPECT_EQ(gate(evidence), "not_stopped");
    evidence.fleet.boxes.erase(box);
    EXPECT_EQ(gate(evidence), "not_stopped");
    evidence.fleet.unreadable[box] = "it is not JSON";
    EXPECT_EQ(gate(evidence), "unreadable_object");
  }
}

TEST(Gates, SealNeedsTheDataToBeOnAtMostOneBox) {
  for (const auto& [on_holder, on_other, code] : {std::tuple{false, false, "ok"},
                                                  {true, false, "ok"},
                                                  {false, true, "ok"},
                                                  {true, true, "data_on_several_boxes"}}) {
    Evidence evidence = evidence_in(State::stopping);
    report_in(evidence, Part::source, ie1).findings.has_data = on_holder;
    report_in(evidence, Part::source, ie2).findings.has_data = on_other;
    EXPECT_EQ(gate(evidence), code) << on_holder << on_other;
  }
}

TEST(Gates, SealShowsTheTargetsFailedCheckWhileTheHolderHasNotStoppedTheApp) {
  Evidence evidence = evidence_in(State::stopping);
  report_in(evidence, Part::source, ie1).findings = {Phase::stopping};
  report_in(evidence, Part::target, uk1).findings.reason = "the port is taken";
  EXPECT_EQ(gate(evidence), "not_stopped");
  EXPECT_THAT(gate_message(evidence), HasSubstr("the port is taken"));
}

TEST(Gates, FlipAndOpenNeedEverySourceFencedAndWithNoProcessLeft) {
  const ReportFault process{"a process is left", "process_left", [](Report& r) {
                              r.findings.stopped = false;
                              r.findings.process_left = true;
                            }};
  const ReportFault parking{half_done.what, "process_left", half_done.spoil};
  for (const Evidence& good :
       {evidence_in(State::sealed), evidence_in(State::sealed, Mode::live), evidence_in(State::landed)}) {
    for (const BoxName& box : good.move().boxes) {
      expect_gate_needs(good, Part::source, box, "not_stopped",
                        {stale, not_held, not_fenced, not_proven, process, parking});
    }
  }
}

TEST(Gates, FlipAndOpenNeedAValidSeal) {
  for (Evidence evidence :
       {evidence_in(State::sealed), evidence_in(State::sealed, Mode::live), evidence_in(State::landed)}) {
    SCOPED_TRACE(name_of(evidence.move().state));
    EXPECT_TRUE(gate_checks_seal(evidence.move().state));
    evidence.seal_problem = "the seal is another move's";
    EXPECT_EQ(gate(evidence), "seal_invalid");
    EXPECT_THAT(gate_message(evidence), HasSubstr("the seal is another move's"));
  }
}

TEST(Gates, OpenNeedsAFreshReportOfTheTombstoneAndOfUnchangedData) {
  expect_gate_needs(
      evidence_in(State::landed), Part::sealer, ie1, "tombstone_missing",
      {stale,
       {"no tombstone", "tombstone_missing", [](Report& r) { r.findings.tombstone.reset(); }},
       {"another move's", "tombstone_missing", [](Report& r) { r.findings.tombstone = MoveId::random(); }},
       {"changed data", "items_not_ok", [](Report& r) {
          set_item(r, {"audit", ItemStatus::failed});
        }}});
}

TEST(Gates, LeavingLandedNeedsAFreshReportOfEveryItemIncludingThoseFromTheConfig) {
  for (const Mode mode : {Mode::offline, Mode::live}) {
    expect_gate_needs(
        evidence_in(State::landed, mode), Part::target, uk1, "items_not_ok",
        {stale,
         {"an item is left out", "items_not_ok", [](Report& r) { r.findings.items.pop_back(); }},
         {"a declared item", "items_not_ok", [](Report& r) {
            set_item(r, {"cron", ItemStatus::failed});
          }}});
  }
}

TEST(Gates, OpenNeedsEachLandingItemToBeOkOrStubbed) {
  for (const ItemInfo* item : landing_items) {
    for (const auto& [status, code] : {std::pair{ItemStatus::stubbed, "ok"},
                                       {ItemStatus::waiting, "items_not_ok"},
                                       {ItemStatus::failed, "items_not_ok"},
                                       {ItemStatus::unchecked, "items_not_ok"}}) {
      Evidence evidence = evidence_in(State::landed);
      set_item(report_in(evidence, Part::target, uk1), {item->id, status});
      EXPECT_EQ(gate(evidence), code) << item->id << " is " << name_of(status);
    }
  }
}

TEST(Gates, OpenWaitsUntilTheTargetHasCheckedSettingsThatChangedAfterItLanded) {
  Evidence evidence = evidence_in(State::landed);
  evidence.record.history = {{.revision = 5, .step = Step::landed}};
  evidence.record.revision = 5;
  Report& report = report_in(evidence, Part::target, uk1);
  report.revision = 4;
  EXPECT_EQ(gate(evidence), "ok");
  evidence.record.revision = 6;  // A change of settings adds no event.
  EXPECT_EQ(gate(evidence), "items_not_ok");
  report.revision = 6;
  EXPECT_EQ(gate(evidence), "ok");
}

TEST(Gates, FinishFromOpenNeedsTheTargetOpenedAndEverySourceParkedWithWhatItKeepsNamed) {
  for (const Mode mode : {Mode::offline, Mode::live}) {
    Evidence good = evidence_in(State::open, mode);
    expect_gate_needs(good, Part::target, uk1, "not_settled",
                      {{"only landed", "not_settled", [](Report& r) { r.findings.phase = Phase::landed; }}});
    for (const BoxName& box : good.move().boxes) {
      report_in(good, Part::source, box).findings.left = {{box, "/srv/cache", "it is excluded"}};
      expect_gate_needs(
          good, Part::source, box, "not_settled",
          {half_done,
           {"only stopped", "not_settled", [](Report& r) { r.findings.phase = Phase::stopped; }},
           {"no path", "not_settled", [](Report& r) { r.findings.left[0].path.clear(); }},
           {"no reason", "not_settled", [](Report& r) { r.findings.left[0].reason.clear(); }}});
    }
  }
}

TEST(Gates, OnlyAnOfflineMoveOfARunningInstanceWaitsForTheAppToStayUpOnTheTarget) {
  const std::map<std::string, std::vector<ServedHost>> unsteady{
      {"not listed", {}},
      {"not running", {{.host = acme}}},
      {"soaking", {{.host = acme, .running = true, .soaking = true}}},
      {"crashing", {{.host = acme, .problem = "it exits at once"}}}};
  for (const auto& [what, hosts] : unsteady) {
    for (const auto& [mode, wish, code] : {std::tuple{Mode::offline, Wish::running, "not_settled"},
                                           {Mode::offline, Wish::stopped, "ok"},
                                           {Mode::live, Wish::running, "ok"}}) {
      Evidence evidence = evidence_in(State::open, mode);
      evidence.record.wish = wish;
      evidence.fleet.boxes.at(uk1).hosts = hosts;
      EXPECT_EQ(gate(evidence), code) << text("{}, {}, {}", what, mode, wish);
    }
  }
}

TEST(Gates, ALiveMoveFinishesOnlyAfterTheAuditUnlessTheDifferenceIsAccepted) {
  Evidence evidence = evidence_in(State::open, Mode::live);
  const ReportFault differs{"differs", "not_settled", [](Report& r) {
                              set_item(r, {"audit", ItemStatus::failed});
                            }};
  expect_gate_needs(evidence, Part::sealer, ie1, "not_settled",
                    {differs, {"not run", "not_settled", [](Report& r) { r.findings.items.clear(); }}});
  differs.spoil(report_in(evidence, Part::sealer, ie1));
  evidence.record.move->difference_accepted = true;
  EXPECT_EQ(gate(evidence), "ok");
}

TEST(Gates, AMoveEndsOnlyOnceTheSealerAndEverySourceHaveDoneTheClosingWork) {
  const ReportFault sealer_behind{"behind", "not_settled",
                                  [](Report& r) { r.findings.phase = Phase::sealed; }};
  const ReportFault source_behind{"behind", "not_settled",
                                  [](Report& r) { r.findings.phase = Phase::parked; }};
  for (const Mode mode : {Mode::offline, Mode::live}) {
    for (const State state : {State::finishing, State::reverting, State::rolling_back}) {
      const Evidence good = evidence_in(state, mode);
      expect_gate_needs(good, Part::sealer, ie1, "not_settled", {sealer_behind, has_failed});
      for (const BoxName& box : good.move().boxes)
        expect_gate_needs(good, Part::source, box, "not_settled", {source_behind, has_failed, half_done});
    }
  }
}

TEST(Gates, AnAbortedMoveWaitsNeitherForTheTargetNorForASealerThatWasNeverChosen) {
  Evidence evidence = without_reports_from(uk1, evidence_in(State::reverting));
  EXPECT_EQ(gate(evidence), "ok");
  evidence.record.move->sealer.reset();
  std::erase_if(evidence.reports, [](const Report& report) { return report.role == Part::sealer; });
  EXPECT_EQ(gate(evidence), "ok");
}

TEST(Gates, ARollbackEndsOnlyOnceTheTargetHasCleaned) {
  expect_gate_needs(
      evidence_in(State::rolling_back, Mode::live), Part::target, uk1, "not_settled",
      {has_failed, {"cleaning", "not_settled", [](Report& r) { r.findings.phase = Phase::cleaning; }}});
}

TEST(Gates, ARollbackWaitsForTheTargetUntilItHasLetGoAndThenForTheSource) {
  for (const auto& [phase, awaited] : {std::pair{Phase::releasing, uk1},
                                       {Phase::returning, uk1},
                                       {Phase::released, ie1},
                                       {Phase::returned, ie1}}) {
    Evidence evidence = evidence_in(State::rolling_back, Mode::live);
    evidence.record.move->rollback->recovered = false;
    report_in(evidence, Part::source, ie1).findings.phase = Phase::recovering;
    report_in(evidence, Part::target, uk1).findings.phase = phase;
    EXPECT_THAT(gate_message(evidence), ::testing::StartsWith(awaited.str())) << name_of(phase);
  }
}

TEST(Gates, TheCutNeedsEveryRoleReadyAndTheTargetCaughtUp) {
  const Evidence good = evidence_in(State::preparing, Mode::live);
  const ReportFault not_ready{"not ready", "wrong_state", [](Report& r) { r.findings.ready = false; }};
  const ReportFault objects{"objects", "wrong_state", [](Report& r) { r.findings.reason = "a stray runs"; }};
  expect_gate_needs(good, Part::source, ie1, "wrong_state", {not_ready, objects});
  expect_gate_needs(
      good, Part::sealer, ie1, "wrong_state",
      {not_ready, objects, {"no round", "wrong_state", [](Report& r) { r.findings.staged = 0; }}});
  expect_gate_needs(
      good, Part::target, uk1, "wrong_state",
      {not_ready, stale, {"a round behind", "wrong_state", [](Report& r) { --r.findings.staged; }}});
}

TEST(Gates, TheCutNeedsEveryRoleStillArmedAndNotStalledByAStub) {
  for (const auto& [box, role] :
       {std::pair{ie1, "sealer"}, {ie1, "rollback"}, {uk1, "landing"}, {uk1, "rollback"}}) {
    SCOPED_TRACE(text("{} on {}", role, box));
    Evidence unarmed = evidence_in(State::preparing, Mode::live);
    Evidence stubbed = unarmed;
    unarmed.fleet.boxes.at(box).roles.at(role).armed = false;
    EXPECT_EQ(gate(unarmed), "not_armed");
    stubbed.fleet.boxes.at(box).stubs = {stub_that_stalls(box, role)};
    EXPECT_EQ(gate(stubbed), "not_armed");
  }
}

TEST(Gates, NoGateWaitsForABoxThatIsDeclaredLost) {
  for (const auto& [state, mode, box] : {std::tuple{State::stopping, Mode::offline, ie2},
                                         {State::landed, Mode::offline, ie1},
                                         {State::open, Mode::offline, ie1},
                                         {State::open, Mode::live, ie1},
                                         {State::finishing, Mode::offline, ie1},
                                         {State::reverting, Mode::offline, ie2},
                                         {State::rolling_back, Mode::live, uk1}}) {
    SCOPED_TRACE(text("{} in state {} of the mode {}", box, state, mode));
    Evidence evidence = without_reports_from(box, evidence_in(state, mode));
    evidence.fleet.boxes.erase(box);
    EXPECT_NE(gate(evidence), "ok");
    evidence.record.move->lost = {box};
    EXPECT_EQ(gate(evidence), "ok");
  }
}

TEST(Gates, AStuckMoveCannotGoOn) {
  for (const State state : {State::open, State::rolling_back}) {
    Evidence evidence = evidence_in(state, Mode::live);
    evidence.record.move->stuck = "the audit differs";
    EXPECT_EQ(gate(evidence), "not_settled") << name_of(state);
  }
}

TEST(Gates, ARefusalSaysWhetherTheBoxIsAtWorkHasAReasonHasEndedOrIsSilent) {
  Evidence evidence = evidence_in(State::finishing);
  Report& report = report_in(evidence, Part::source, ie2);
  mark_failed(report);
  report.state = State::open;  // A reason from an earlier state is out of date.
  EXPECT_THAT(gate_message(evidence), HasSubstr("wait for it"));
  report.state = State::finishing;
  EXPECT_THAT(gate_message(evidence), HasSubstr("the disk is full"));
  evidence.fleet.boxes.at(ie2).signed_off = true;
  EXPECT_THAT(gate_message(evidence), HasSubstr("its agent has ended"));
  evidence.fleet.boxes.at(ie2).at = stale_time;
  EXPECT_THAT(gate_message(evidence), HasSubstr("is silent"));
}

TEST(Verbs, EachStateOfAnOfflineMoveTakesOnlyItsOwnVerb) {
  for (const auto& [state, accepted] : {std::pair{State::stopping, "seal"},
                                        {State::sealing, ""},
                                        {State::sealed, "flip"},
                                        {State::landing, ""},
                                        {State::landed, "open"},
                                        {State::open, "finish"},
                                        {State::finishing, "finish"},
                                        {State::reverting, "finish"}}) {
    for (const Verb verb : {Verb::seal, Verb::flip, Verb::open, Verb::finish}) {
      EXPECT_EQ(verdict(objection_to_verb(verb, evidence_in(state))),
                name_of(verb) == accepted ? "ok" : "wrong_state")
          << text("{} in state {}", verb, state);
    }
  }
}

TEST(Verbs, TheNextVerbIsRefusedWhileItsGateIsClosed) {
  EXPECT_EQ(verdict(objection_to_verb(Verb::seal, without_reports_from(ie2, evidence_in(State::stopping)))),
            "not_stopped");
}

TEST(Verbs, AnOperatorCannotTakeTheStepsOfALiveCut) {
  for (const auto& [state, verb] : {std::pair{State::stopping, Verb::seal},
                                    {State::sealed, Verb::flip},
                                    {State::landed, Verb::open},
                                    {State::probing, Verb::open}}) {
    EXPECT_EQ(verdict(objection_to_verb(verb, evidence_in(state, Mode::live))), "wrong_state")
        << name_of(state);
  }
}

TEST(Verbs, EveryVerbNeedsAMove) {
  for (const Verb verb : {Verb::seal, Verb::flip, Verb::open, Verb::finish, Verb::abort})
    EXPECT_EQ(verdict(objection_to_verb(verb, evidence_in(State::none))), "no_move") << name_of(verb);
}

TEST(Verbs, AbortNeedsNoReportAndCanBeRepeatedButIsRefusedFromOpenOnwards) {
  for (const auto& [state, code] : {std::pair{State::preparing, "ok"},
                                    {State::stopping, "ok"},
                                    {State::sealing, "ok"},
                                    {State::sealed, "ok"},
                                    {State::landing, "ok"},
                                    {State::landed, "ok"},
                                    {State::probing, "ok"},
                                    {State::reverting, "ok"},
                                    {State::rolling_back, "ok"},
                                    {State::open, "already_open"},
                                    {State::finishing, "already_open"}}) {
    EXPECT_EQ(verdict(objection_to_verb(Verb::abort, {record_in(state, Mode::live)})), code)
        << name_of(state);
  }
}

TEST(Verbs, AbortIsRefusedIfTheTargetMayHaveWritesAndTheSourceIsLost) {
  Evidence evidence = evidence_in(State::probing, Mode::live);
  evidence.record.move->lost = {ie1};
  EXPECT_EQ(verdict(objection_to_verb(Verb::abort, evidence)), "wrong_state");
}

}  // namespace
}  // namespace rehome::testing
