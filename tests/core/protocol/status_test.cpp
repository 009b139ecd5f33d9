// The expected results come from the status view's fields in docs/commands.md, and from docs/moves.md.
#include "core/protocol/status.h"

#include <gmock/gmock.h>

#include "core/protocol/gates.h"
#include "tests/core/protocol/builders.h"

namespace rehome::testing {
namespace {

// What the view shows in one state, once every box has done that state's work.
struct ExpectedView {
  State state;
  const char* next;
  const char* serving;
  bool can_abort;
  const char* waiting = "";  // A part of the sentence. Empty if the gate is open.
};

void expect_views(Mode mode, const std::vector<ExpectedView>& rows) {
  for (const ExpectedView& row : rows) {
    SCOPED_TRACE(name_of(row.state));
    const View view = view_of(evidence_in(row.state, mode));
    EXPECT_EQ(view.state, row.state);
    EXPECT_EQ(view.mode, mode);
    EXPECT_EQ(view.next, row.next);
    EXPECT_EQ(name_of(view.serving), row.serving);
    EXPECT_EQ(view.can_abort, row.can_abort);
    EXPECT_THAT(view.waiting, ::testing::HasSubstr(row.waiting));
    EXPECT_EQ(view.waiting.empty(), std::string_view(row.waiting).empty()) << view.waiting;
    EXPECT_FALSE(view.failed);
  }
}

// Returns the ids of the items that have this owner and status, in the view's order.
std::string item_ids(const View& view, std::string_view owner, ItemStatus status) {
  std::vector<std::string> ids;
  for (const ItemView& item : view.items) {
    if (item.owner == owner && item.status == status) ids.push_back(item.id);
  }
  return join(ids);
}

void expect_manifest(const View& view, ItemStatus start, ItemStatus sealer, ItemStatus landing) {
  SCOPED_TRACE(name_of(view.state));
  EXPECT_EQ(item_ids(view, "start", start), "eligible");
  EXPECT_EQ(item_ids(view, "sealer", sealer), "tombstone, db-tail, archive, carry, audit");
  EXPECT_EQ(item_ids(view, "landing", landing),
            "row, warm-cache, key-adoption, lease, db, files, config, env, env-pin, timers, next-due, "
            "replication, release");
  EXPECT_EQ(item_ids(view, "operator", ItemStatus::unchecked), "outside-paths, system");
}

TEST(StatusView, EachStateOfAnOfflineMoveShowsTheOperatorsNextVerb) {
  expect_views(Mode::offline, {{State::stopping, "seal", "stopped", true},
                               {State::sealing, "flip", "stopped", true, "ie-1 has not yet"},
                               {State::sealed, "flip", "stopped", true},
                               {State::landing, "open", "stopped", true, "uk-1 has not yet"},
                               {State::landed, "open", "stopped", true},
                               {State::open, "finish", "running", false},
                               {State::finishing, "finish", "running", false},
                               {State::reverting, "finish", "running", false},
                               {State::rolling_back, "", "running", false}});
}

TEST(StatusView, ALiveMoveShowsNoVerbButFinish) {
  expect_views(Mode::live, {{State::preparing, "", "running", true},
                            {State::stopping, "", "stopped", true},
                            {State::sealing, "", "stopped", true, "ie-1 has not yet"},
                            {State::sealed, "", "stopped", true},
                            {State::landing, "", "stopped", true, "uk-1 has not yet"},
                            {State::landed, "", "stopped", true},
                            {State::probing, "", "starting", true, "uk-1 has not yet"},
                            {State::open, "finish", "running", false},
                            {State::finishing, "finish", "running", false},
                            {State::reverting, "finish", "running", false},
                            {State::rolling_back, "", "running", false}});
}

TEST(StatusView, WithNoMoveItShowsTheHolderAndWhatTheLastMoveLeft) {
  Evidence evidence = evidence_in(State::none);
  evidence.record.last = LastMove{.left = {{uk1, "/srv/cache", "it is excluded"}}};
  const View view = view_of(evidence);
  EXPECT_EQ(view.state, State::none);
  EXPECT_FALSE(view.id || view.mode || view.source || view.target || view.can_abort || view.failed);
  EXPECT_EQ(view.next + view.waiting, "");
  EXPECT_EQ(view.holder, ie1);
  EXPECT_EQ(view.left.at(0).path, "/srv/cache");
}

TEST(StatusView, WaitingIsWhatTheNextVerbWouldBeRefusedFor) {
  for (const auto& [state, verb] : {std::pair{State::stopping, Verb::seal},
                                    {State::sealed, Verb::flip},
                                    {State::landed, Verb::open},
                                    {State::open, Verb::finish},
                                    {State::finishing, Verb::finish},
                                    {State::reverting, Verb::finish}}) {
    const Evidence evidence = without_reports_from(ie2, evidence_in(state));
    const View view = view_of(evidence);
    EXPECT_EQ(view.waiting, objection_to_verb(verb, evidence).value().error) << name_of(state);
    EXPECT_FALSE(view.failed) << name_of(state);
  }
}

TEST(StatusView, ServingFollowsTheHoldersFleetEntryAndTheOperatorsWish) {
  const std::vector<std::pair<const char*, void (*)(FleetEntry&, Record&)>> cases{
      {"running", [](FleetEntry&, Record&) {}},
      {"starting", [](FleetEntry& entry, Record&) { entry.hosts[0].running = false; }},
      {"unhealthy", [](FleetEntry& entry, Record&) { entry.hosts[0].problem = "it answers 500"; }},
      {"unknown", [](FleetEntry& entry, Record&) { entry.at = stale_time; }},
      {"unknown", [](FleetEntry& entry, Record&) { entry.signed_off = true; }},
      {"unknown", [](FleetEntry&, Record& record) { record.holder = uk2; }},
      {"stopped", [](FleetEntry& entry, Record& record) {
         entry.hosts[0].running = false;
         record.wish = Wish::stopped;
       }}};
  for (const auto& [serving, change] : cases) {
    Evidence evidence = evidence_in(State::none);
    change(evidence.fleet.boxes.at(ie1), evidence.record);
    EXPECT_EQ(name_of(view_of(evidence).serving), serving);
  }
}

TEST(StatusView, InARollbackTheAppIsStoppedUntilTheSourceHasRecovered) {
  Evidence evidence = evidence_in(State::rolling_back, Mode::live);
  evidence.fleet.boxes.at(ie1).hosts.clear();
  EXPECT_EQ(view_of(evidence).serving, Serving::starting);
  evidence.record.move->rollback->recovered = false;
  EXPECT_EQ(view_of(evidence).serving, Serving::stopped);
}

TEST(StatusView, AFailedReportFailsTheMoveUnlessTheAgentsWillAbortItOrNeedNotWaitForThatBox) {
  for (const auto& [state, mode, role, failed] :
       {std::tuple{State::stopping, Mode::offline, Part::source, true},
        {State::sealing, Mode::offline, Part::sealer, true},
        {State::landing, Mode::offline, Part::target, true},
        {State::reverting, Mode::offline, Part::source, true},
        {State::reverting, Mode::offline, Part::target, false},
        {State::preparing, Mode::live, Part::target, false},
        {State::landing, Mode::live, Part::target, false},
        {State::probing, Mode::live, Part::target, false},
        {State::open, Mode::live, Part::source, true},
        {State::rolling_back, Mode::live, Part::target, true}}) {
    Evidence evidence = evidence_in(state, mode);
    mark_failed(report_in(evidence, role, role == Part::target ? uk1 : ie1));
    EXPECT_EQ(view_of(evidence).failed, failed)
        << text("the {} in state {} of the mode {}", role, state, mode);
  }
}

TEST(StatusView, AFailureInAnEarlierStateOrOnALostBoxDoesNotFailTheMove) {
  Evidence earlier = evidence_in(State::finishing);
  mark_failed(report_in(earlier, Part::source, ie2));
  Evidence lost = earlier;
  report_in(earlier, Part::source, ie2).state = State::open;
  EXPECT_FALSE(view_of(earlier).failed);
  lost.record.move->lost = {ie2};
  EXPECT_FALSE(view_of(lost).failed);
}

TEST(StatusView, AnInvalidSealAndDataOnTwoBoxesWillNotMendByThemselves) {
  Evidence bad_seal = evidence_in(State::sealed);
  bad_seal.seal_problem = "the seal is another move's";
  EXPECT_TRUE(view_of(bad_seal).failed);
  Evidence two_copies = evidence_in(State::stopping);
  report_in(two_copies, Part::source, ie2).findings.has_data = true;
  EXPECT_TRUE(view_of(two_copies).failed);
}

TEST(StatusView, AnOpenOfflineMoveFailsIfTheAppCrashesButNotWhileItSoaks) {
  Evidence evidence = evidence_in(State::open);
  ServedHost& served = evidence.fleet.boxes.at(uk1).hosts.at(0);
  served.soaking = true;
  EXPECT_FALSE(view_of(evidence).failed);
  served = {.host = acme, .problem = "it exits at once", .restarts = 3, .last_exit = "exit status 1"};
  const View view = view_of(evidence);
  EXPECT_TRUE(view.failed);
  EXPECT_THAT(view.waiting, ::testing::HasSubstr("it exits at once"));
  EXPECT_EQ(view.problem, "it exits at once");
  EXPECT_EQ(view.restarts, 3);
  EXPECT_EQ(view.last_exit, "exit status 1");
}

TEST(StatusView, TheWholeManifestIsShownAndEachItemWaitsUntilItsOwnerReportsIt) {
  using enum ItemStatus;
  expect_manifest(view_of(evidence_in(State::none)), unchecked, unchecked, unchecked);
  for (const Mode mode : {Mode::offline, Mode::live}) {
    expect_manifest(view_of(evidence_in(State::stopping, mode)), ok, waiting, waiting);
    expect_manifest(view_of(evidence_in(State::sealed, mode)), ok, ok, waiting);
    expect_manifest(view_of(evidence_in(State::landed, mode)), ok, ok, ok);
  }
}

TEST(StatusView, ARelocationLeavesTheSealersItemsUnchecked) {
  Evidence evidence = without_reports_from(ie1, evidence_in(State::landed));
  evidence.record.move->lost = {ie1};
  evidence.record.move->copied_at = stale_time;
  expect_manifest(view_of(evidence), ItemStatus::ok, ItemStatus::unchecked, ItemStatus::ok);
}

TEST(StatusView, AnItemHasTheStatusThatItsOwnerReportsAndNoOtherRoleCanChangeIt) {
  Evidence evidence = evidence_in(State::landed);
  Report& landing = report_in(evidence, Part::target, uk1);
  set_item(landing, {"db", ItemStatus::failed});
  set_item(landing, {"cron", ItemStatus::stubbed});
  set_item(landing, {"audit", ItemStatus::failed});
  set_item(report_in(evidence, Part::sealer, ie1), {"files", ItemStatus::failed});
  const View view = view_of(evidence);
  EXPECT_EQ(item_ids(view, "landing", ItemStatus::failed), "db");
  EXPECT_EQ(item_ids(view, "landing", ItemStatus::stubbed), "cron");
  EXPECT_EQ(item_ids(view, "sealer", ItemStatus::failed), "");
}

TEST(StatusView, EachReportIsShownWithWhetherItIsFresh) {
  Evidence evidence = evidence_in(State::stopping);
  report_in(evidence, Part::source, ie2).at = stale_time;
  std::vector<std::string> shown;
  for (const ReportView& report : view_of(evidence).reports)
    shown.push_back(text("{} {} {}", report.role, report.box, report.fresh ? "fresh" : "stale"));
  EXPECT_EQ(join(shown), "source ie-1 fresh, source ie-2 stale, target uk-1 fresh");
}

TEST(StatusView, AStagingWaitsForTheHolderToSendTheRoundAndThenForTheTargetToApplyIt) {
  for (const auto& [sent, applied, busy] : {std::tuple{1, 1, "ie-1"}, {2, 1, "uk-1"}, {2, 2, ""}}) {
    Evidence evidence = evidence_in(State::none);
    evidence.record.staging = Staging{.target = uk1, .request = 2};
    evidence.reports = {
        {.role = Part::sealer, .box = ie1, .findings = {.phase = Phase::preparing, .staged = sent}},
        {.role = Part::target, .box = uk1, .findings = {.phase = Phase::preparing, .staged = applied}}};
    const View view = view_of(evidence);
    EXPECT_EQ(busy_box(evidence).value_or(BoxName()).str(), busy);
    EXPECT_EQ(split(view.waiting, ' ').front(), busy);
    EXPECT_EQ(view.staging.value().ready, applied == 2);
    EXPECT_TRUE(view.can_abort);
  }
}

TEST(StatusView, TheBusyBoxIsTheOneThatSendsOrAppliesData) {
  EXPECT_EQ(busy_box(evidence_in(State::sealing)), ie1);
  EXPECT_EQ(busy_box(evidence_in(State::landing)), uk1);
  EXPECT_EQ(busy_box(evidence_in(State::landed)), std::nullopt);
  Evidence preparing = evidence_in(State::preparing, Mode::live);
  EXPECT_EQ(busy_box(preparing), ie1);
  --report_in(preparing, Part::target, uk1).findings.staged;
  EXPECT_EQ(busy_box(preparing), uk1);
}

}  // namespace
}  // namespace rehome::testing
