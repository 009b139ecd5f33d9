#include "plugins/lib/role/parked_note.h"
#include "tests/plugins/roles/moves/fixture.h"

namespace rehome::testing {
namespace {

// Each test begins with a live move whose app has been started on the target.
class RollbackRole : public MoveTest {
 protected:
  explicit RollbackRole(const Bindings& on_source = {}, const Bindings& on_target = {})
      : MoveTest(on_source, on_target) {
    start(Mode::live);
    advance_to(State::probing);
    pass(landing);
  }

  // Changes the database, and changes, adds and removes a file. Returns the resulting tree.
  Tree write_on_target() const {
    const Path& dir = away.instance.dir;
    run_sql(away.database(), "INSERT INTO orders VALUES ('milk')");
    must(write_durably(dir / "notes.txt", "notes from the target"));
    must(write_durably(dir / "invoices/1.txt", "one milk"));
    must(remove_durably(dir / "uploads/logo.png"));
    return away.tree();
  }
  // Runs the source's side until it serves again, and returns its last answer.
  RoleAnswer recover() {
    accept(work(rollback_source));
    return work(rollback_source);
  }
  void roll_back() {
    take(Step::abort);
    work(rollback_target);
    recover();
  }
  // Changes the record as `rehome move resolve --serve-sealed` does.
  void choose_sealed_copy() {
    record.move->rollback->serves_sealed = true;
    record.move->stuck.reset();
    ++record.move->retries;
  }
  void expect_source_serves(const Tree& tree) const {
    EXPECT_EQ(home.reports.at(Part::source).findings.phase, Phase::recovered);
    EXPECT_EQ(home.tree(), tree);
    EXPECT_EQ(home.hold(), "");
    EXPECT_FALSE(home.is_fenced());
    EXPECT_TRUE(has_current_marker(home));
    EXPECT_NE(home.lease().state, LeaseState::tombstone);
  }
  void expect_source_is_fenced() const {
    EXPECT_EQ(home.hold(), move_id());
    EXPECT_TRUE(home.is_fenced());
  }
  // Expects the target to park the only copy of its writes, in a folder that `rehome prune` keeps.
  void expect_target_keeps(const Tree& tree) {
    EXPECT_EQ(phase_of(work(rollback_target)), Phase::cleaned);
    EXPECT_EQ(tree_of(parked(away, "rolled-back") / "data"), tree);
    EXPECT_NE(must(why_irreplaceable(parked(away, "rolled-back"))), "");
  }

  Role rollback_source{home, hooks::rollback, Part::source};
  Role rollback_target{away, hooks::rollback, Part::target};
};

TEST_F(RollbackRole, TheTargetTakesTheHoldFencesAndGivesUpItsLease) {
  take(Step::abort);
  EXPECT_EQ(phase_of(work(rollback_target)), Phase::released);
  EXPECT_EQ(away.hold(), move().rollback->id.str());
  EXPECT_TRUE(away.is_fenced());
  EXPECT_EQ(away.lease().state, LeaseState::free);
}

TEST_F(RollbackRole, TheSourceStaysFencedUntilTheTargetHasReleased) {
  take(Step::abort);
  const RoleAnswer answer = work(rollback_source);
  EXPECT_EQ(phase_of(answer), Phase::recovering);
  EXPECT_FALSE(answer.proposal);
  expect_source_is_fenced();
}

TEST_F(RollbackRole, TheSourceStaysFencedUntilADirtyTargetHasReturnedItsWrites) {
  write_on_target();
  take(Step::abort);
  ASSERT_EQ(phase_of(pass(rollback_target)), Phase::released);
  EXPECT_FALSE(work(rollback_source).proposal);
  expect_source_is_fenced();
}

TEST_F(RollbackRole, TheSourceStaysFencedUntilTheRecordSaysThatItHasRecovered) {
  take(Step::abort);
  work(rollback_target);
  EXPECT_EQ(proposed_step(work(rollback_source)), Step::recovered);
  EXPECT_EQ(proposed_step(work(rollback_source)), Step::recovered);
  expect_source_is_fenced();
}

TEST_F(RollbackRole, AStrayOnTheTargetHoldsUpItsRelease) {
  std::optional<File> stray = open_as_stray(away.database());
  take(Step::abort);
  EXPECT_EQ(phase_of(work(rollback_target)), Phase::releasing);
  EXPECT_FALSE(work(rollback_source).proposal);

  stray.reset();
  EXPECT_EQ(phase_of(work(rollback_target)), Phase::released);
}

TEST_F(RollbackRole, ACleanRollbackReturnsNothing) {
  roll_back();
  expect_source_serves(original);
  EXPECT_THAT(objects_of(move().rollback->lane), IsEmpty());
  EXPECT_THAT(home.parked_folders(), IsEmpty());
  EXPECT_EQ(move().warning, "");
}

TEST_F(RollbackRole, ADirtyRollbackBringsTheDatabaseAndFilesHomeExactly) {
  const Tree written = write_on_target();
  roll_back();
  expect_source_serves(written);
  EXPECT_THAT(objects_of(move().rollback->lane), Not(IsEmpty()));
  EXPECT_EQ(run_sql(home.database(), "SELECT group_concat(item) FROM orders"), "tea,milk");
  EXPECT_EQ(move().warning, "");
}

TEST_F(RollbackRole, AReturnIsAppliedInPlaceAndKeepsWhatItReplaced) {
  const ino_t database = inode_of(home.database());
  const ino_t notes = inode_of(home.instance.dir / "notes.txt");
  write_on_target();
  roll_back();
  EXPECT_EQ(inode_of(home.database()), database);
  EXPECT_EQ(inode_of(home.instance.dir / "notes.txt"), notes);

  const Path replaced = parked(home, "replaced");
  EXPECT_EQ(must(read_file(replaced / "data/uploads/logo.png")), "a logo");
  std::string undo_log;
  for (const std::string& name : must(list_directory(replaced / "undo")))
    undo_log += must(read_file(replaced / "undo" / name));
  EXPECT_THAT(undo_log, HasSubstr("the first notes"));
}

TEST_F(RollbackRole, ATimerThatFiredOnTheTargetComesHomeWithItsNewDueTime) {
  Timer timer = away.timers().at(0);
  timer.due = timer.due + timer.every;
  must(away.context.call(hooks::registry_put_timer, {record.host, timer, move_id()}));
  roll_back();
  expect_source_serves(original);
  EXPECT_THAT(home.timers(), ElementsAre(timer));
  EXPECT_EQ(home.row()->next_due, timer.due);
}

TEST_F(RollbackRole, AChangedSchemaComesHomeWithAWarning) {
  run_sql(away.database(), "CREATE TABLE refunds(item)");
  const Tree written = away.tree();
  roll_back();
  expect_source_serves(written);
  EXPECT_THAT(move().warning, HasSubstr("schema of app.db"));
}

TEST_F(RollbackRole, ASourceThatHasLostItsCopyLandsTheStagedOneWithTheReturn) {
  const Tree written = write_on_target();
  must(remove_durably(home.instance.dir));
  roll_back();
  expect_source_serves(written);
}

TEST_F(RollbackRole, ASourceWhoseCopyHasChangedSinceTheSealIsStuck) {
  run_sql(home.database(), "INSERT INTO orders VALUES ('behind the fence')");
  const Tree changed = home.tree();
  write_on_target();
  take(Step::abort);
  work(rollback_target);
  EXPECT_EQ(proposed_step(work(rollback_source)), Step::stuck);
  EXPECT_EQ(home.tree(), changed);
  expect_source_is_fenced();
}

TEST_F(RollbackRole, TheTargetParksItsCopyOnlyOnceTheSourceServes) {
  const Tree written = write_on_target();
  take(Step::abort);
  work(rollback_target);
  accept(work(rollback_source));
  EXPECT_EQ(phase_of(work(rollback_target)), Phase::returned);
  EXPECT_EQ(away.tree(), written);

  work(rollback_source);
  EXPECT_EQ(phase_of(work(rollback_target)), Phase::cleaned);
  EXPECT_EQ(tree_of(parked(away, "rolled-back") / "data"), written);
  EXPECT_FALSE(is_there(away.instance.dir.parent_path()));
  EXPECT_FALSE(away.row());
  EXPECT_FALSE(has_journal(rollback_target));
  EXPECT_THAT(objects_of(move().rollback->lane), IsEmpty());
}

TEST_F(RollbackRole, CleaningLeavesAFileThatTheMoveDidNotMake) {
  roll_back();
  must(write_durably(away.instance.env_file, "WRITTEN_BY=an-operator\n"));
  EXPECT_EQ(phase_of(work(rollback_target)), Phase::cleaned);
  EXPECT_EQ(must(read_file(away.instance.env_file)), "WRITTEN_BY=an-operator\n");
  EXPECT_FALSE(is_there(away.instance.key_file));
}

TEST_F(RollbackRole, ARepeatedPassChangesNothingOnEitherBox) {
  write_on_target();
  take(Step::abort);
  work(rollback_source);
  expect_repeat_changes_nothing(rollback_source);
  work(rollback_target);
  expect_repeat_changes_nothing(rollback_target);
  work(rollback_source);
  expect_repeat_changes_nothing(rollback_source);
  recover();
  expect_repeat_changes_nothing(rollback_source);
}

TEST_F(RollbackRole, APassAfterCleaningDoesNotBeginTheRollbackAgain) {
  roll_back();
  work(rollback_target);
  const Tree kept = tree_of(parked(away, "rolled-back"));
  EXPECT_EQ(phase_of(pass(rollback_target)), Phase::cleaned);
  EXPECT_EQ(tree_of(parked(away, "rolled-back")), kept);
  EXPECT_FALSE(away.row());
  EXPECT_FALSE(has_journal(rollback_target));
}

TEST_F(RollbackRole, NoPassUndoesAWriteThatTheRecoveredSourceHasTaken) {
  write_on_target();
  roll_back();
  run_sql(home.database(), "INSERT INTO orders VALUES ('bread')");
  const Tree written = home.tree();
  work(rollback_source);
  work(rollback_target);
  take(Step::finish);
  settle(rollback_source);
  expect_source_serves(written);
  EXPECT_FALSE(has_journal(rollback_source));
}

TEST_F(RollbackRole, AVanishedDatabaseIsStuckUntilAnOperatorChoosesTheSealedCopy) {
  must(remove_durably(away.database()));
  const Tree left = away.tree();
  take(Step::abort);
  const RoleAnswer stuck = work(rollback_target);
  ASSERT_EQ(proposed_step(stuck), Step::stuck);
  EXPECT_THAT(stuck.proposal->reason, HasSubstr("--serve-sealed"));
  EXPECT_FALSE(work(rollback_source).proposal);
  accept(stuck);

  choose_sealed_copy();
  EXPECT_EQ(phase_of(work(rollback_target)), Phase::returned);
  EXPECT_TRUE(recover().findings->serves_sealed);
  expect_source_serves(original);
  EXPECT_THAT(move().warning, HasSubstr("sealed copy"));
  expect_target_keeps(left);
}

TEST_F(RollbackRole, ADamagedReturnIsStuckAndLeavesTheSealedCopyWhole) {
  const Tree written = write_on_target();
  take(Step::abort);
  work(rollback_target);
  for (const std::string& key : objects_of(move().rollback->lane)) damage(key);
  const RoleAnswer stuck = work(rollback_source);
  ASSERT_EQ(proposed_step(stuck), Step::stuck);
  EXPECT_EQ(home.tree(), original);
  expect_source_is_fenced();
  accept(stuck);

  choose_sealed_copy();
  EXPECT_TRUE(recover().findings->serves_sealed);
  expect_source_serves(original);
  expect_target_keeps(written);
}

class RollbackRoleWithUnhealthySource : public RollbackRole {
 protected:
  RollbackRoleWithUnhealthySource() : RollbackRole(Bindings{{"runtime.probe", "{stub: fail}"}}) {}
};

TEST_F(RollbackRoleWithUnhealthySource, ChoosingTheSealedCopyUndoesAReturnThatWasApplied) {
  const Tree written = write_on_target();
  take(Step::abort);
  work(rollback_target);
  const RoleAnswer stuck = recover();
  ASSERT_EQ(proposed_step(stuck), Step::stuck);
  EXPECT_EQ(home.tree(), written);
  accept(stuck);

  choose_sealed_copy();
  EXPECT_TRUE(recover().findings->serves_sealed);
  expect_source_serves(original);
  expect_target_keeps(written);
}

class RollbackRoleWithUnreachedTarget : public RollbackRole {
 protected:
  RollbackRoleWithUnreachedTarget()
      : RollbackRole({}, Bindings{{"runtime.watch_port", "{stub: ok, result: {unused: true}}"}}) {}
};

TEST_F(RollbackRoleWithUnreachedTarget, AChangedSchemaStaysOnTheTargetWithoutAnOperator) {
  run_sql(away.database(), "CREATE TABLE refunds(item)");
  const Tree written = away.tree();
  roll_back();
  expect_source_serves(original);
  EXPECT_THAT(move().warning, HasSubstr("no client"));
  expect_target_keeps(written);
}

TEST_F(RollbackRoleWithUnreachedTarget, OtherWritesStillComeHome) {
  const Tree written = write_on_target();
  roll_back();
  expect_source_serves(written);
}

}  // namespace
}  // namespace rehome::testing
