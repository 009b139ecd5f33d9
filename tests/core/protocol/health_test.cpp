// The expected results come from the tables in docs/status.md.
#include <gmock/gmock.h>

#include "core/protocol/overview.h"
#include "core/protocol/resolution.h"
#include "core/protocol/status.h"
#include "core/protocol/transitions.h"
#include "tests/core/protocol/builders.h"

namespace rehome::testing {
namespace {

std::string kinds_of(const std::vector<Problem>& problems) {
  std::vector<std::string> kinds;
  kinds.reserve(problems.size());
  for (const Problem& problem : problems) kinds.push_back(text("{} {}", problem.severity, problem.kind));
  return join(kinds);
}

// Returns the health, and then the severity and kind of each problem.
std::string verdict_on(const Evidence& evidence) {
  const InstanceStatus status = instance_status(evidence);
  return std::string(trim(text("{} {}", status.health, kinds_of(status.problems))));
}

Evidence just_begun(State state, Mode mode) {
  Evidence evidence = evidence_in(state, mode);
  evidence.record.move->started_at = test_time;
  return evidence;
}

// The source stopped ten minutes ago, and the target served 400 ms later.
Evidence serving_on_target(State state) {
  Evidence evidence = evidence_in(state, Mode::live);
  report_in(evidence, Part::source, ie1).findings.paused_at = test_time - 10min;
  Report& target = report_in(evidence, Part::target, uk1);
  target.findings.phase = Phase::probing;
  target.resumed_at = test_time - 10min + 400ms;
  target.parks_at = "/data/parked/here";
  return evidence;
}

Record finished(const Evidence& evidence) {
  return must(
      apply_transition(evidence.record, transition_for(Step::finish, Actor::source, evidence, "ie-1")));
}

Restart restart_of(std::string version, RestartOutcome outcome, Duration age = 0s) {
  return {.version = std::move(version), .requested_at = test_time - age, .outcome = outcome};
}

TEST(InstanceHealth, FollowsTheHoldersEntryAndWhatTheOperatorAskedFor) {
  using enum RestartOutcome;
  const std::vector<std::pair<const char*, void (*)(FleetEntry&, Record&)>> cases{
      {"healthy", [](FleetEntry&, Record&) {}},
      {"starting", [](FleetEntry& entry, Record&) { entry.hosts.clear(); }},
      {"stopping", [](FleetEntry&, Record& record) { record.wish = Wish::stopped; }},
      {"unhealthy error app_unhealthy", [](FleetEntry& entry, Record&) { entry.hosts[0].problem = "500"; }},
      {"unknown", [](FleetEntry& entry, Record&) { entry.at = stale_time; }},
      {"unknown", [](FleetEntry& entry, Record&) { entry.signed_off = true; }},
      {"restarting", [](FleetEntry&, Record& record) { record.restart = restart_of("", pending); }},
      {"upgrading", [](FleetEntry&, Record& record) { record.restart = restart_of("2", pending); }},
      {"healthy warning restart_failed",
       [](FleetEntry&, Record& record) { record.restart = restart_of("2", undone); }},
      {"healthy", [](FleetEntry&, Record& record) { record.restart = restart_of("2", failed, 24h); }},
      {"healthy error standby_overdue",
       [](FleetEntry& entry, Record&) {
         entry.standby = {{acme, stale_time, true}};
       }},
      {"unhealthy error app_unhealthy", [](FleetEntry& entry, Record& record) {
         entry.hosts[0].problem = "500";
         record.restart = restart_of("", pending, 1min);
       }}};
  for (const auto& [verdict, change] : cases) {
    Evidence evidence = evidence_in(State::none);
    change(evidence.fleet.boxes.at(ie1), evidence.record);
    EXPECT_EQ(verdict_on(evidence), verdict);
  }
}

// The holder lets the app sleep, and lists the instance as asleep.
Evidence sleeping() {
  Evidence evidence = evidence_in(State::none);
  FleetEntry& entry = evidence.fleet.boxes.at(ie1);
  entry.apps = {{.name = evidence.record.app, .sleeps = true}};
  entry.hosts = {{.host = acme, .asleep = true}};
  return evidence;
}

TEST(InstanceHealth, SleepIsHealthyUntilAWakeFails) {
  const std::vector<std::tuple<const char*, Serving, void (*)(FleetEntry&, Record&)>> cases{
      {"asleep", Serving::asleep, [](FleetEntry&, Record&) {}},
      {"evicted", Serving::evicted, [](FleetEntry&, Record& record) { record.eviction.emplace(); }},
      {"stopped", Serving::stopped, [](FleetEntry&, Record& record) { record.wish = Wish::stopped; }},
      {"unknown", Serving::unknown, [](FleetEntry& entry, Record&) { entry.at = stale_time; }},
      {"unhealthy error app_unhealthy", Serving::unhealthy,
       [](FleetEntry& entry, Record&) { entry.hosts[0].problem = "its wake has failed"; }},
      {"asleep", Serving::asleep,
       [](FleetEntry&, Record& record) {
         record.restart = {.requested_at = test_time, .order = SleepOrder::wake};
       }},
      {"asleep", Serving::asleep,
       [](FleetEntry&, Record& record) {
         record.restart = {
             .requested_at = test_time, .outcome = RestartOutcome::failed, .order = SleepOrder::sleep};
       }},
      {"asleep", Serving::asleep,
       [](FleetEntry& entry, Record&) {
         entry.hosts.clear();
         entry.unlisted_asleep = 1;
       }},
      {"starting", Serving::starting, [](FleetEntry& entry, Record&) {
         entry.hosts.clear();
         entry.unlisted_asleep = 1;
         entry.apps[0].sleeps = false;
       }}};
  for (const auto& [verdict, serving, change] : cases) {
    Evidence evidence = sleeping();
    change(evidence.fleet.boxes.at(ie1), evidence.record);
    EXPECT_EQ(verdict_on(evidence), verdict);
    EXPECT_EQ(view_of(evidence).serving, serving) << verdict;
  }
}

TEST(InstanceHealth, TheCopyOfASleepingInstanceAgesOnlyIfItsBoxCouldNotMakeTheLast) {
  Evidence evidence = sleeping();
  std::vector<FleetStandby>& copies = evidence.fleet.boxes.at(ie1).standby;
  copies = {{acme, test_time - 72h}};
  EXPECT_EQ(instance_status(evidence).standby_age_ms, 0ms);
  copies[0].overdue = true;
  EXPECT_EQ(instance_status(evidence).standby_age_ms, 72h);
  EXPECT_EQ(verdict_on(evidence), "asleep error standby_overdue");
}

TEST(InstanceHealth, AnOfflineMoveHasTheAppDownUntilItOpensAndThenWaitsForFinish) {
  for (const State state : {State::stopping, State::sealing, State::sealed, State::landing, State::landed})
    EXPECT_EQ(verdict_on(just_begun(state, Mode::offline)), "down error app_down") << name_of(state);
  for (const State state : {State::open, State::finishing, State::reverting})
    EXPECT_EQ(verdict_on(just_begun(state, Mode::offline)), "healthy warning move_waits") << name_of(state);
}

TEST(InstanceHealth, ALiveMovesPauseIsAProblemOnlyOnceItIsLong) {
  Evidence evidence = just_begun(State::landing, Mode::live);
  EXPECT_EQ(verdict_on(evidence), "paused");
  evidence.now = test_time + 10s;
  EXPECT_EQ(verdict_on(evidence), "down error app_down");
  EXPECT_EQ(verdict_on(evidence_in(State::preparing, Mode::live)), "healthy");
  EXPECT_EQ(verdict_on(evidence_in(State::probing, Mode::live)), "starting");
  EXPECT_EQ(verdict_on(serving_on_target(State::probing)), "healthy");
}

TEST(InstanceHealth, AStuckOrFailedMoveAndACrashOnTheTargetAreOneErrorEach) {
  Evidence failed = evidence_in(State::landing);
  mark_failed(report_in(failed, Part::target, uk1));
  EXPECT_EQ(verdict_on(failed), "down error move_failed");
  EXPECT_THAT(instance_status(failed).problems.at(0).summary, ::testing::HasSubstr("the disk is full"));
  Evidence stuck = evidence_in(State::open, Mode::live);
  stuck.record.move->stuck = "the audit failed";
  EXPECT_EQ(verdict_on(stuck), "healthy error move_stuck");
  Evidence crashing = evidence_in(State::open);
  crashing.fleet.boxes.at(uk1).hosts = {{.host = acme, .problem = "it exits", .restarts = 3}};
  EXPECT_EQ(verdict_on(crashing), "unhealthy error app_unhealthy");
  EXPECT_EQ(instance_status(crashing).problems.at(0).run_on, uk1);
}

TEST(InstanceHealth, AMoveThatWentBackIsAWarningUnlessAnOperatorAbortedIt) {
  for (const auto& [by, verdict] :
       {std::pair{"uk-1", "healthy warning move_went_back"}, {"ann", "healthy"}}) {
    Evidence evidence = evidence_in(State::reverting, Mode::live);
    evidence.record.history = {{.step = Step::abort, .by = by}};
    evidence.record = finished(evidence);
    EXPECT_EQ(verdict_on(evidence), verdict);
  }
}

TEST(MoveResult, ALostTargetsWritesAreNamedAndItsServingIsNoPause) {
  Evidence evidence = serving_on_target(State::rolling_back);
  evidence.record.move->rollback->recovered = false;
  evidence.fleet.boxes.at(ie1).hosts.clear();
  EXPECT_EQ(verdict_on(evidence), "unknown error app_down");
  evidence.record = apply_resolution({Resolution::target_lost, true}, {evidence}, "ann").value();
  report_in(evidence, Part::source, ie1).resumed_at = test_time;
  const LastMove last = finished(evidence).last.value();
  EXPECT_EQ(last.pause_ms, 400);
  EXPECT_TRUE(last.pause_is_partial);
  EXPECT_EQ(last.dropped.value().path, "/data/parked/here");
  EXPECT_THAT(last.warning, ::testing::HasSubstr("were dropped, and uk-1 parks them at /data/parked/here"));
}

TEST(MoveResult, ATargetThatIsLostAfterTheSourceRecoveredDropsNothing) {
  Evidence evidence = serving_on_target(State::rolling_back);
  report_in(evidence, Part::target, uk1).findings.paused_at = test_time - 2s;
  report_in(evidence, Part::source, ie1).resumed_at = test_time;
  evidence.record = apply_resolution({Resolution::target_lost, true}, {evidence}, "ann").value();
  const LastMove last = finished(evidence).last.value();
  EXPECT_EQ(last.pause_ms, 2000);
  EXPECT_FALSE(last.dropped || last.pause_is_partial);
  EXPECT_EQ(last.warning, "");
}

TEST(MoveResult, OnlyTheLastTenMovesAreKept) {
  std::vector<PastMove> recent;
  for (int count = 1; count <= 12; ++count) {
    Evidence evidence = evidence_in(State::finishing, Mode::live);
    evidence.record.recent = recent;
    recent = finished(evidence).recent;
    EXPECT_EQ(std::ssize(recent), std::min(count, 10));
    EXPECT_EQ(recent.back().id, evidence.move().id);
  }
}

FleetSnapshot snapshot_of(const Evidence& evidence) {
  return {.now = evidence.now, .fleet = evidence.fleet, .instances = {instance_status(evidence)}};
}

TEST(FleetOverview, ABoxIsLateWellBeforeItIsSilentAndThenIsOneErrorForAllItsInstances) {
  for (const auto& [age, kinds] : {std::pair{39s, ""},
                                   {40s, "warning box_late"},
                                   {119s, "warning box_late"},
                                   {120s, "error box_silent"}}) {
    Evidence evidence = evidence_in(State::none);
    evidence.fleet.boxes.at(ie1).heartbeat = 20s;
    evidence.fleet.boxes.at(ie1).at = test_time - age;
    const Overview overview = overview_of(snapshot_of(evidence));
    EXPECT_EQ(kinds_of(overview.problems), kinds);
    EXPECT_EQ(overview.ok, age < 120s);
  }
}

TEST(FleetOverview, ErrorsComeFirstAndEachProblemHasACommand) {
  Evidence evidence = evidence_in(State::none);
  evidence.fleet.boxes.erase(ie1);
  evidence.fleet.boxes.at(ie2).at = stale_time;
  evidence.fleet.boxes.at(uk1).pending_pages = 2;
  FleetSnapshot snapshot = snapshot_of(evidence);
  snapshot.unreadable = {must(HostName::parse("broken.example.com"))};
  const Overview overview = overview_of(snapshot);
  EXPECT_EQ(kinds_of(overview.problems),
            "error pages_pending, error box_silent, error unreadable, warning box_silent");
  for (const Problem& problem : overview.problems)
    EXPECT_THAT(problem.command, ::testing::StartsWith("rehome "));
}

TEST(FleetOverview, ABoxCountsAnInstanceThatAMoveHolds) {
  const Overview overview = overview_of(snapshot_of(evidence_in(State::sealed)));
  std::vector<std::string> counts;
  counts.reserve(overview.boxes.size());
  for (const BoxStatus& box : overview.boxes)
    counts.push_back(text("{} {} {}", box.box, box.instances, box.moving));
  EXPECT_EQ(join(counts), "ie-1 1 1, ie-2 0 0, uk-1 0 1");
}

}  // namespace
}  // namespace rehome::testing
