#include "sdk/internal/store/keys.h"
#include "tests/plugins/roles/moves/fixture.h"

namespace rehome::testing {
namespace {

class LandingRole : public MoveTest {
 protected:
  using MoveTest::MoveTest;

  void start_and_advance_to(State state, Mode mode = Mode::offline) {
    start(mode);
    advance_to(state);
  }
  void expect_held_and_fenced() const {
    EXPECT_EQ(away.hold(), move_id());
    EXPECT_TRUE(away.is_fenced());
    EXPECT_FALSE(has_current_marker(away));
  }
  void expect_nothing_lands_because_of(std::string_view item) {
    const RoleAnswer answer = work(landing);
    EXPECT_EQ(item_of(answer, item).status, ItemStatus::failed);
    EXPECT_EQ(phase_of(answer), Phase::failed);
    EXPECT_FALSE(answer.proposal);
    EXPECT_FALSE(is_there(away.instance.dir));
    expect_held_and_fenced();
  }
};

TEST_F(LandingRole, MakesItsRowHeldAndFencedBeforeTheStop) {
  start(Mode::offline);
  EXPECT_EQ(pass(landing).findings->checked, false);
  expect_held_and_fenced();
  pass(source);
  EXPECT_EQ(pass(landing).findings->checked, true);
}

TEST_F(LandingRole, AVariableThatDiffersFromTheSourcesShowsBeforeTheStop) {
  home.instance.app.env = {{"MODE", "secret-one"}};
  away.instance.app.env = {{"MODE", "secret-two"}};
  start(Mode::offline);
  EXPECT_FALSE(stop_app().findings->held);
  const Item pin = item_of(pass(landing), "env-pin");
  EXPECT_EQ(pin.status, ItemStatus::failed);
  EXPECT_THAT(pin.detail, HasSubstr("MODE"));
  EXPECT_THAT(pin.detail, Not(HasSubstr("secret")));
}

TEST_F(LandingRole, LeavesARowThatAnotherOperationHolds) {
  must(away.context.call(hooks::registry_ensure_row,
                         {record.host, record.app, record.incarnation, {}, away.instance.dir, "mv_other"}));
  start(Mode::offline);
  EXPECT_EQ(item_of(pass(landing), "row").status, ItemStatus::failed);
  take(Step::abort);
  EXPECT_EQ(phase_of(work(landing)), Phase::reverted);
  EXPECT_EQ(away.hold(), "mv_other");
}

TEST_F(LandingRole, AllItemsPassAndTheDataEqualsTheSources) {
  start_and_advance_to(State::landing);
  const RoleAnswer answer = work(landing);
  EXPECT_EQ(proposed_step(answer), Step::landed);
  EXPECT_EQ(answer.findings->items.size(), landing_items.size());
  EXPECT_THAT(answer.findings->items, Each(Field(&Item::status, ItemStatus::ok)));
  EXPECT_EQ(away.tree(), original);
  expect_held_and_fenced();
}

TEST_F(LandingRole, TheEnvFileKeySettingsAndTimersArriveToo) {
  start_and_advance_to(State::landed);
  EXPECT_EQ(must(read_file(away.instance.env_file)), "GREETING=hello\n");
  EXPECT_EQ(must(read_file(away.instance.key_file)), must(read_file(home.instance.key_file)));
  EXPECT_THAT(must(read_file(away.instance.config_file)), HasSubstr("green"));
  EXPECT_EQ(away.timers(), home.timers());
  EXPECT_EQ(away.row()->next_due, home.timers().at(0).due);
}

TEST_F(LandingRole, AnItemWaitsForItsPrerequisiteWhileTheOthersGoOn) {
  start_and_advance_to(State::landing);
  must(write_durably(away.instance.dir / "old.txt", "in use"));
  std::optional<File> stray = open_as_stray(away.instance.dir / "old.txt");
  const RoleAnswer answer = work(landing);
  EXPECT_EQ(phase_of(answer), Phase::landing);
  for (const char* id : {"warm-cache", "db", "files", "env", "env-pin", "release"})
    EXPECT_EQ(item_of(answer, id).status, ItemStatus::waiting) << id;
  EXPECT_THAT(item_of(answer, "db").detail, HasSubstr("warm-cache"));
  EXPECT_EQ(item_of(answer, "timers").status, ItemStatus::ok);
  EXPECT_THAT(must(list_directory(away.instance.dir)), ElementsAre("old.txt"));

  stray.reset();
  EXPECT_EQ(proposed_step(work(landing)), Step::landed);
}

TEST_F(LandingRole, AnAlteredSealFailsTheItemsAndNothingLands) {
  start_and_advance_to(State::landing);
  damage(keys::seal(record.host, move().id).key);
  expect_nothing_lands_because_of("db");
  EXPECT_FALSE(is_there(away.instance.env_file));
  EXPECT_THAT(away.timers(), IsEmpty());
}

TEST_F(LandingRole, AnAlteredDatabaseSegmentFailsDbAndNothingLands) {
  start_and_advance_to(State::landing);
  damage(seal().rounds.back().database_segments.at(0).key);
  expect_nothing_lands_because_of("db");
}

TEST_F(LandingRole, AnAlteredFileSegmentFailsFilesAndNothingLands) {
  start_and_advance_to(State::landing);
  damage(seal().rounds.back().file_segments.at(0).key);
  expect_nothing_lands_because_of("files");
}

TEST_F(LandingRole, AStagedObjectThatTheSealDoesNotListFailsDbAndNothingLands) {
  start_and_advance_to(State::landing);
  const std::string extra = seal().rounds.back().database_segments.at(0).key + "-extra";
  must(put_bytes(home.context, keys::control(extra), "not sealed"));
  expect_nothing_lands_because_of("db");
}

TEST_F(LandingRole, AnAlteredCarryFailsKeyAdoptionAndNoSecretLands) {
  start_and_advance_to(State::landing);
  damage(seal().carry.key);
  const RoleAnswer answer = work(landing);
  EXPECT_EQ(item_of(answer, "key-adoption").status, ItemStatus::failed);
  EXPECT_FALSE(answer.proposal);
  EXPECT_FALSE(is_there(away.instance.key_file));
  EXPECT_FALSE(is_there(away.instance.env_file));
}

TEST_F(LandingRole, ParksOldDataAndAnOldKeyThatAreInTheWay) {
  must(write_durably(away.instance.dir / "old.txt", "from an earlier stay"));
  must(write_durably(away.instance.key_file, "an old key\n"));
  const Tree old = away.tree();
  start_and_advance_to(State::landed);
  EXPECT_EQ(away.tree(), original);
  EXPECT_EQ(must(read_file(away.instance.key_file)), must(read_file(home.instance.key_file)));
  EXPECT_EQ(tree_of(parked(away, "found") / "data"), old);
  EXPECT_EQ(must(read_file(parked(away, "found") / "instance.key")), "an old key\n");
}

TEST_F(LandingRole, ALandedCopyThatChangesIsParkedAndLandedAgain) {
  start_and_advance_to(State::landed);
  run_sql(away.database(), "DELETE FROM orders");
  const Tree changed = away.tree();
  EXPECT_EQ(phase_of(work(landing)), Phase::landed);
  EXPECT_EQ(away.tree(), original);
  EXPECT_EQ(tree_of(parked(away, "found") / "data"), changed);
}

TEST_F(LandingRole, ARepeatedPassChangesNothing) {
  start(Mode::offline);
  for (const State state : {State::sealed, State::landed, State::open, State::finishing}) {
    advance_to(state);
    work(landing);
    expect_repeat_changes_nothing(landing);
  }
}

TEST_F(LandingRole, AnAbortParksWhatLandedAndDeletesTheRow) {
  start_and_advance_to(State::landed);
  take(Step::abort);
  EXPECT_EQ(phase_of(work(landing)), Phase::reverted);
  EXPECT_FALSE(away.row());
  EXPECT_FALSE(is_there(away.instance.dir));
  EXPECT_FALSE(is_there(away.instance.key_file));
  EXPECT_EQ(tree_of(parked(away, "landed") / "data"), original);
  expect_repeat_changes_nothing(landing);
}

TEST_F(LandingRole, AnAbortLeavesADirectoryThatTheMoveDidNotMake) {
  must(write_durably(away.instance.dir / "old.txt", "from an earlier stay"));
  const Tree old = away.tree();
  start_and_advance_to(State::sealed);
  take(Step::abort);
  EXPECT_EQ(phase_of(work(landing)), Phase::reverted);
  EXPECT_FALSE(away.row());
  EXPECT_EQ(away.tree(), old);
}

TEST_F(LandingRole, ATargetThatMissedTheAbortUndoesItsLandingAfterTheMoveHasEnded) {
  start_and_advance_to(State::landed);
  take(Step::abort);
  take(Step::finish);
  settle(landing);
  EXPECT_FALSE(away.row());
  EXPECT_FALSE(has_journal(landing));
  EXPECT_EQ(tree_of(parked(away, "landed") / "data"), original);
}

TEST_F(LandingRole, OpenReleasesTheHoldOnlyOnceTheLastCheckIsStored) {
  start_and_advance_to(State::open);
  EXPECT_TRUE(must(ask(landing)).findings->cleared_to_open);
  EXPECT_FALSE(pass(landing).released);
  expect_held_and_fenced();

  EXPECT_TRUE(pass(landing).released);
  EXPECT_EQ(away.hold(), "");
  EXPECT_FALSE(away.is_fenced());
  EXPECT_TRUE(has_current_marker(away));
  EXPECT_EQ(phase_of(work(landing)), Phase::opened);
}

TEST_F(LandingRole, NoPassComparesOrParksTheDataOnceTheAppMayHaveStarted) {
  start_and_advance_to(State::open);
  work(landing);
  run_sql(away.database(), "INSERT INTO orders VALUES ('milk')");
  const Tree written = away.tree();
  EXPECT_EQ(phase_of(work(landing)), Phase::opened);
  advance_to(State::none);
  settle(landing);
  EXPECT_EQ(away.tree(), written);
  EXPECT_THAT(away.parked_folders(), IsEmpty());
}

TEST_F(LandingRole, ALiveMovePutsNothingInPlaceBeforeTheSealAndThenLandsTheLastWrites) {
  start_and_advance_to(State::stopping, Mode::live);
  EXPECT_FALSE(is_there(away.instance.dir));
  run_sql(home.database(), "INSERT INTO orders VALUES ('milk')");
  must(write_durably(home.instance.dir / "uploads/last.txt", "just before the stop"));
  const Tree stopped = home.tree();
  advance_to(State::landed);
  EXPECT_EQ(away.tree(), stopped);
}

TEST_F(LandingRole, TheProbeRunsTheAppUnderTheMovesHoldAndProposesToOpen) {
  start_and_advance_to(State::probing, Mode::live);
  const RoleAnswer answer = work(landing);
  EXPECT_EQ(proposed_step(answer), Step::open);
  EXPECT_TRUE(answer.resumed_at);
  EXPECT_EQ(away.hold(), move_id());
  EXPECT_FALSE(away.is_fenced());
  EXPECT_EQ(away.lease().disk, away.disk_id);

  accept(answer);
  EXPECT_EQ(phase_of(work(landing)), Phase::opened);
  EXPECT_EQ(away.hold(), "");
}

TEST_F(LandingRole, TheProbeDoesNotProposeToOpenDuringTheSoak) {
  away.instance.app.health.soak = 1h;
  start_and_advance_to(State::probing, Mode::live);
  const RoleAnswer answer = work(landing);
  EXPECT_EQ(phase_of(answer), Phase::probing);
  EXPECT_FALSE(answer.proposal);
  EXPECT_TRUE(answer.come_back);
}

class LandingRoleWithUnhealthyApp : public LandingRole {
 protected:
  LandingRoleWithUnhealthyApp() : LandingRole({}, Bindings{{"runtime.probe", "{stub: wait}"}}) {}
};

TEST_F(LandingRoleWithUnhealthyApp, FailsTheProbeAndKeepsTheHold) {
  start_and_advance_to(State::probing, Mode::live);
  EXPECT_EQ(error_in(ask(landing)).outcome, Outcome::fail);
  EXPECT_EQ(away.hold(), move_id());
}

}  // namespace
}  // namespace rehome::testing
