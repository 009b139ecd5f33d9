// The contract of every plugin that takes part in a move: real moves between two scratch boxes complete, can
// be aborted and rolled back, survive restarts of the agents, and lose nothing.
#include <array>

#include "core/tools/contracts/move_driver.h"
#include "core/tools/sandbox/overlay.h"

namespace rehome::contracts {
namespace {

using sandbox::nested;

// The hooks at which a live move is held, so that it can be aborted there.
constexpr std::array checkpoints{"before_cut", "after_stop", "before_start"};
// An agent writes the record fewer times than this in one move.
constexpr int most_steps = 8;

Status no_changes(sandbox::ScratchFleet& /*fleet*/) { return {}; }

// A live move to the first box then stays in `probing` until it is aborted.
Status soak_for_ever_on_first_box(sandbox::ScratchFleet& fleet) {
  return sandbox::ScratchFleet::configure(
      fleet.boxes().front(), nested({"apps", sandbox::sample_app, "health", "soak"}, Value::string("1h")));
}

// At each checkpoint, a script leaves the file reached-HOOK, and waits while there is a file hold-HOOK.
Status add_checkpoints(sandbox::ScratchFleet& fleet) {
  for (sandbox::FleetBox& box : fleet.boxes()) {
    for (const char* hook : checkpoints) {
      const std::vector<std::string> command{
          "/bin/sh", "-c", R"(cd "$0" && : >"reached-$1" && { test ! -e "hold-$1" || exit 75; })",
          box.dir.parent_path(), hook};
      Value scripts;
      scripts.append(nested({"exec"}, encode(command)));
      TRY(sandbox::ScratchFleet::configure(box, nested({"hooks", hook, "before"}, scripts)));
    }
  }
  return {};
}

Path faults_library() { return text("{}-testing/faults.so", Installation::find().plugin_dir); }

Status add_faults(sandbox::ScratchFleet& fleet) {
  for (sandbox::FleetBox& box : fleet.boxes()) {
    TRY(make_directories(box.dir / "faults"));
    Value entry = nested({"config", "dir"}, Value::string(box.dir / "faults"));
    entry.add("library", Value::string(faults_library()));
    TRY(sandbox::ScratchFleet::configure(
        box, sandbox::merged(nested({"plugins", "verify-faults"}, entry),
                             nested({"hooks", "fault"}, Value::string("verify-faults")))));
  }
  return soak_for_ever_on_first_box(fleet);
}

Status complete_move(Trial& trial, MoveDriver& driver, Mode mode, const char* step) {
  trial.begin(step);
  TRY(driver.start(mode));
  return driver.finish({MoveOutcome::done});
}

Status there_and_back(Trial& trial, MoveDriver& driver) {
  TRY(complete_move(trial, driver, Mode::live, "a live move"));
  return complete_move(trial, driver, Mode::offline, "an offline move");
}

Status abort_offline_move(Trial& trial, MoveDriver& driver, State state) {
  trial.begin(text("an offline move that is aborted in the state {}", state));
  TRY(driver.start(Mode::offline));
  TRY(driver.follow([&](const View& view) { return view.state == state && view.waiting.empty(); }));
  TRY(driver.abort());
  return driver.finish({MoveOutcome::aborted});
}

Status abort_live_move(Trial& trial, MoveDriver& driver, const char* checkpoint) {
  trial.begin(text("a live move that is aborted at {}", checkpoint));
  const Path reached = trial.plan.root / text("reached-{}", checkpoint);
  const Path hold = trial.plan.root / text("hold-{}", checkpoint);
  TRY(remove_durably(reached));
  TRY(write_durably(hold, ""));
  TRY(driver.start(Mode::live));
  const View view = TRY(driver.follow(
      [&](const View& now) { return now.state == State::none || is_present(reached).value_or(false); }));
  TRY(require(view.state != State::none, "the move ended without waiting for that hook"));
  TRY(driver.abort());
  TRY(remove_durably(hold));
  return driver.finish({MoveOutcome::aborted, MoveOutcome::rolled_back});
}

Status abort_at_each_step(Trial& trial, MoveDriver& driver) {
  for (const State state : {State::stopping, State::sealed, State::landed})
    TRY(abort_offline_move(trial, driver, state));
  for (const char* checkpoint : checkpoints) TRY(abort_live_move(trial, driver, checkpoint));
  return complete_move(trial, driver, Mode::live, "a live move after those that were aborted");
}

// Requires that the target soaks for ever. `before_abort` runs once the target has taken writes.
Status roll_back(MoveDriver& driver, const std::function<Status()>& before_abort) {
  TRY(driver.start(Mode::live));
  TRY(driver.await_writes_on(driver.other()));
  TRY(before_abort());
  TRY(driver.abort());
  return driver.finish({MoveOutcome::rolled_back});
}

Status roll_back_writes(Trial& trial, MoveDriver& driver) {
  TRY(complete_move(trial, driver, Mode::live, "a live move"));
  trial.begin("a rollback after the target has taken writes");
  return roll_back(driver, [] { return Status(); });
}

// Has each agent killed after each step that it records or, in a thorough trial, at each fault point.
Status arm_kills(const Trial& trial, MoveDriver& driver) {
  driver.expect_kills();
  for (const sandbox::FleetBox* box : {&driver.holder(), &driver.other()}) {
    const Path faults = box->dir / "faults";
    TRY(write_durably(faults / "points", ""));
    if (trial.thorough) TRY(write_durably(faults / "sweep", ""));
    for (int step = 1; step <= most_steps; ++step)
      TRY(write_durably(faults / text("kill-{}", step), text("core/store.put/records {}", step)));
  }
  return {};
}

Status restart_at_each_step(Trial& trial, MoveDriver& driver) {
  TRY(arm_kills(trial, driver));
  TRY(complete_move(trial, driver, Mode::live, "a live move whose agents are killed at each step"));
  const int in_move = driver.restarts();
  if (in_move == 0) return trial.cannot_run("no agent reached a fault point, so none was restarted");
  trial.begin("a rollback whose agents are killed at each step");
  TRY(roll_back(driver, [&] {
    driver.holder().agent.reset();
    driver.other().agent.reset();
    return arm_kills(trial, driver);
  }));
  trial.note = text("with {} restarts{}", driver.restarts(),
                    trial.thorough ? "" : "; --thorough makes one at each fault point");
  return {};
}

using Prepare = Status (*)(sandbox::ScratchFleet&);
using Story = Status (*)(Trial&, MoveDriver&);

Status play(Trial& trial, Prepare prepare, Story story) {
  TRY(require_sample_program(trial));
  if (prepare == add_faults && !is_present(faults_library()).value_or(false))
    return trial.cannot_run(text("there is no {}; install rehome again", faults_library()));
  trial.begin("the wiring of two scratch boxes");
  auto fleet = std::make_unique<sandbox::ScratchFleet>(trial.plan);
  TRY(fleet->lay_out());
  // The operator does not get the changes that `prepare` makes.
  const Config config = TRY(sandbox::ScratchFleet::config_of(fleet->boxes().front()));
  TRY(prepare(*fleet));
  return with_empty_store(trial, config, [&] {
    // The agents must have ended before the store is emptied.
    const std::unique_ptr<sandbox::ScratchFleet> running = std::move(fleet);
    MoveDriver driver(trial, *running, config);
    return driver.set_up().and_then([&] { return story(trial, driver); });
  });
}

Case move_case(const char* name, std::string advice, Prepare prepare, Story story) {
  return {name, std::move(advice), [=](Trial& trial) { return play(trial, prepare, story); }};
}

}  // namespace

std::vector<Case> move_cases(const std::string& advice) {
  return {move_case("moves-done", advice, no_changes, there_and_back),
          move_case("moves-aborted", advice, add_checkpoints, abort_at_each_step),
          move_case("moves-rolled-back", advice, soak_for_ever_on_first_box, roll_back_writes),
          move_case(
              "moves-restarted",
              text("keep on disk whatever a later call relies on, and let any call be repeated; {}", advice),
              add_faults, restart_at_each_step)};
}

}  // namespace rehome::contracts
