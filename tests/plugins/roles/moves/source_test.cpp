#include "plugins/lib/files/file_times.h"
#include "plugins/lib/role/parked_note.h"
#include "sdk/internal/box/start_check.h"
#include "tests/plugins/roles/moves/fixture.h"

namespace rehome::testing {
namespace {

class SourceRole : public MoveTest {
 protected:
  using MoveTest::MoveTest;

  void give_up_cut() const {
    RoleRequest request = request_for(source);
    request.cut_off = true;
    must(home.context.call(hooks::source, request));
  }
  void expect_free_to_serve() const {
    EXPECT_EQ(home.hold(), "");
    EXPECT_FALSE(home.is_fenced());
    EXPECT_TRUE(has_current_marker(home));
    EXPECT_EQ(home.tree(), original);
  }
};

TEST_F(SourceRole, LeavesTheAppAloneUntilTheTargetHasPassedItsChecks) {
  start(Mode::offline);
  const Findings found = pass(source).findings.value();
  EXPECT_FALSE(found.stopped);
  EXPECT_THAT(found.reason, HasSubstr("box two"));
  expect_free_to_serve();
}

TEST_F(SourceRole, HoldsTheRowFencesAndProvesTheStop) {
  start(Mode::offline);
  const Findings found = stop_app().findings.value();
  EXPECT_EQ(found.phase, Phase::stopped);
  EXPECT_TRUE(found.held && found.fenced && found.stopped && found.has_data);
  EXPECT_FALSE(found.process_left);
  EXPECT_TRUE(found.paused_at);
  EXPECT_EQ(home.hold(), move_id());
  EXPECT_TRUE(home.is_fenced());
  EXPECT_EQ(home.tree(), original);
}

TEST_F(SourceRole, RefusesToMoveDataOfAnotherGeneration) {
  must(save_marker(home.instance, {record.incarnation, record.generation + 1}));
  start(Mode::offline);
  const Error error = error_in(ask(source));
  EXPECT_EQ(error.outcome, Outcome::fail);
  EXPECT_EQ(error.code, Code::conflict);
  EXPECT_EQ(home.hold(), "");
  EXPECT_FALSE(home.is_fenced());
}

TEST_F(SourceRole, DoesNotStopTheAppWhileAStrayHasTheDatabaseOpen) {
  start(Mode::offline);
  std::optional<File> stray = open_as_stray(home.database());
  const RoleAnswer answer = stop_app();
  EXPECT_FALSE(answer.findings->stopped);
  EXPECT_THAT(answer.findings->reason, HasSubstr("data open"));
  EXPECT_THAT(answer.alerts, ElementsAre(Field(&Alert::ended, false)));
  expect_free_to_serve();

  stray.reset();
  EXPECT_TRUE(pass(source).findings->stopped);
}

TEST_F(SourceRole, WithdrawsItsProofOfTheStopWhileAStrayHasTheDatabaseOpen) {
  start(Mode::offline);
  advance_to(State::sealed);
  std::optional<File> stray = open_as_stray(home.database());
  const Findings found = pass(source).findings.value();
  EXPECT_FALSE(found.stopped);
  EXPECT_TRUE(found.process_left);
  EXPECT_TRUE(home.is_fenced());

  stray.reset();
  const RoleAnswer answer = pass(source);
  EXPECT_TRUE(answer.findings->stopped);
  EXPECT_THAT(answer.alerts, ElementsAre(Field(&Alert::ended, true)));
}

TEST_F(SourceRole, ParksOnlyAtOpenAndDeletesNothing) {
  const std::string key = must(read_file(home.instance.key_file));
  start(Mode::offline);
  for (const State state : {State::sealing, State::sealed, State::landing, State::landed}) {
    advance_to(state);
    EXPECT_EQ(phase_of(work(source)), Phase::stopped);
    EXPECT_EQ(home.tree(), original);
  }
  advance_to(State::open);
  EXPECT_EQ(phase_of(work(source)), Phase::parked);
  const Path folder = parked(home, "source");
  EXPECT_FALSE(is_there(home.instance.dir));
  EXPECT_EQ(tree_of(folder / "data"), original);
  EXPECT_EQ(must(read_file(folder / "app.env")), "GREETING=hello\n");
  EXPECT_EQ(must(read_file(folder / "instance.key")), key);
  EXPECT_EQ(must(why_irreplaceable(folder)), "");
}

TEST_F(SourceRole, DoesNotParkWhileAStrayHasAnyFileOpen) {
  start(Mode::offline);
  advance_to(State::open);
  std::optional<File> stray = open_as_stray(home.instance.dir / "notes.txt");
  EXPECT_EQ(phase_of(work(source)), Phase::stopped);
  EXPECT_EQ(home.tree(), original);

  stray.reset();
  EXPECT_EQ(phase_of(work(source)), Phase::parked);
}

TEST_F(SourceRole, AWriteAfterTheSealKeepsTheCopyFromCountingAsParked) {
  start(Mode::offline);
  advance_to(State::open);
  const Path late = home.instance.dir / "late.txt";
  must(write_durably(late, "only here"));
  // The time that the kernel gives a file can lag the clock by a tick.
  std::filesystem::last_write_time(late, std::filesystem::file_time_type::clock::now());

  EXPECT_EQ(phase_of(work(source)), Phase::stopped);
  EXPECT_EQ(proposed_step(work(sealer)), Step::stuck);
  EXPECT_EQ(must(read_file(parked(home, "source") / "data/late.txt")), "only here");
  EXPECT_NE(must(why_irreplaceable(parked(home, "source"))), "");
}

TEST_F(SourceRole, AFilePutInAfterTheSealIsNoticedWhateverItsModificationTime) {
  start(Mode::offline);
  advance_to(State::open);
  const Time copied_at = Time::now();
  const Path late = home.instance.dir / "late.txt";
  EXPECT_FALSE(must(has_late_write(home.instance.dir, {}, copied_at)));
  // The time that the kernel gives a file can lag the clock by a tick.
  do {
    std::filesystem::remove(late);
    must(write_durably(late, "only here"));
  } while (birth_of(late).value() <= copied_at);

  for (const std::chrono::hours shift : {-24h, 24h}) {
    std::filesystem::last_write_time(late, std::filesystem::file_time_type::clock::now() + shift);
    EXPECT_TRUE(must(has_late_write(home.instance.dir, {}, copied_at))) << shift.count();
  }
}

TEST_F(SourceRole, ParksALiveMovesCopyOnlyAfterTheAudit) {
  start(Mode::live);
  advance_to(State::open);
  EXPECT_EQ(phase_of(work(source)), Phase::stopped);
  EXPECT_EQ(home.tree(), original);

  work(sealer);
  EXPECT_EQ(phase_of(work(source)), Phase::parked);
  EXPECT_EQ(tree_of(parked(home, "source") / "data"), original);
}

TEST_F(SourceRole, DeletesItsRowAtFinishAndStaysFenced) {
  start(Mode::offline);
  advance_to(State::finishing);
  EXPECT_EQ(phase_of(work(source)), Phase::gone);
  EXPECT_FALSE(home.row());
  EXPECT_TRUE(home.is_fenced());
}

TEST_F(SourceRole, SettlingAnEndedMoveRemovesTheJournalAndKeepsTheParkedCopy) {
  start(Mode::offline);
  advance_to(State::none);
  ASSERT_TRUE(has_journal(source));
  settle(source);
  EXPECT_FALSE(has_journal(source));
  EXPECT_EQ(tree_of(parked(home, "source") / "data"), original);
}

TEST_F(SourceRole, AnAbortAfterTheFlipRenewsTheMarkerAndReleasesTheInstance) {
  const std::vector<Timer> timers = home.timers();
  start(Mode::offline);
  advance_to(State::landed);
  take(Step::abort);
  ASSERT_FALSE(has_current_marker(home));

  // The agent starts the app between the two passes.
  const RoleAnswer first = pass(source);
  EXPECT_TRUE(first.released && first.again);
  EXPECT_NE(phase_of(first), Phase::reverted);
  expect_free_to_serve();
  EXPECT_EQ(phase_of(pass(source)), Phase::reverted);
  EXPECT_EQ(home.timers(), timers);
  EXPECT_THAT(home.parked_folders(), IsEmpty());
}

TEST_F(SourceRole, AnAbortBeforeTheStopHasNothingToUndo) {
  start(Mode::offline);
  pass(source);
  take(Step::abort);
  EXPECT_EQ(phase_of(pass(source)), Phase::reverted);
  EXPECT_FALSE(has_journal(source));
  expect_free_to_serve();
}

TEST_F(SourceRole, ARepeatedPassChangesNothingOnTheWayForward) {
  start(Mode::offline);
  stop_app();
  for (const State state : {State::stopping, State::sealed, State::landed, State::open, State::finishing}) {
    advance_to(state);
    work(source);
    expect_repeat_changes_nothing(source);
  }
}

TEST_F(SourceRole, ARepeatedPassChangesNothingAfterAnAbort) {
  start(Mode::offline);
  advance_to(State::landing);
  take(Step::abort);
  work(source);
  expect_repeat_changes_nothing(source);
}

TEST_F(SourceRole, ALiveMoveIsReadyForTheCutOnlyOnceTheTargetHasCaughtUp) {
  start(Mode::live);
  work(sealer);
  EXPECT_FALSE(pass(source).findings->ready);
  advance_to(State::stopping);
  EXPECT_TRUE(away.reports.at(Part::target).findings.ready);
  expect_free_to_serve();
}

TEST_F(SourceRole, AGivenUpCutServesAgainAndCannotBeResumed) {
  start(Mode::live);
  advance_to(State::stopping);
  ASSERT_TRUE(stop_app().findings->stopped);
  give_up_cut();
  expect_free_to_serve();

  EXPECT_EQ(error_in(ask(source)).outcome, Outcome::fail);
  expect_free_to_serve();
}

TEST_F(SourceRole, TheNextCutAfterAGivenUpOneCarriesTheWritesInBetween) {
  start(Mode::live);
  advance_to(State::stopping);
  ASSERT_TRUE(stop_app().findings->stopped);
  take(Step::start);
  give_up_cut();
  give_up_cut();
  EXPECT_FALSE(has_journal(source));

  run_sql(home.database(), "INSERT INTO orders VALUES ('milk')");
  advance_to(State::landed);
  EXPECT_EQ(home.hold(), move_id());
  EXPECT_EQ(run_sql(away.database(), "SELECT group_concat(item) FROM orders"), "tea,milk");
}

class SourceRoleWithSurvivor : public SourceRole {
 protected:
  SourceRoleWithSurvivor()
      : SourceRole(
            Bindings{{"runtime.stop_evidence", "{stub: ok, result: {survivors: [{pid: 77, name: shop}]}}"}}) {
  }
};

TEST_F(SourceRoleWithSurvivor, StaysFencedAndNamesTheProcessThatHasNotEnded) {
  start(Mode::offline);
  const Findings found = stop_app().findings.value();
  EXPECT_EQ(found.phase, Phase::stopping);
  EXPECT_FALSE(found.stopped);
  EXPECT_TRUE(found.process_left);
  EXPECT_THAT(found.reason, HasSubstr("77 (shop)"));
  EXPECT_TRUE(home.is_fenced());
}

class SourceRoleWithFailingBeforeCut : public SourceRole {
 protected:
  SourceRoleWithFailingBeforeCut() : SourceRole(Bindings{{"before_cut", "{stub: fail}"}}) {}
};

TEST_F(SourceRoleWithFailingBeforeCut, NeverStopsTheApp) {
  start(Mode::offline);
  pass(source);
  pass(landing);
  EXPECT_EQ(error_in(ask(source)).outcome, Outcome::fail);
  expect_free_to_serve();
}

}  // namespace
}  // namespace rehome::testing
