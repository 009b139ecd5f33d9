// The scripts about sleep:
//   sleep          it falls asleep, gets its last standby copy, and is woken by a request
//   evict          it is evicted, and restored for a request
//   evict_mounted  the same on a mount point, with a database that has no WAL
//   move_asleep    it makes a live move while it sleeps
//   abort_asleep   the same, but a request reaches it on the target, and the move is rolled back
//   hand_over      it is given to another box while it is evicted
#include "tests/sim/edge.h"
#include "tests/sim/stories.h"
#include "tests/sim/world.h"

namespace rehome::sim {
namespace {

// A fault may have sent the script another way, and the story then goes on to its end.
constexpr Micros longest_step = 20s;

bool await_step(const std::function<bool()>& is_taken) {
  for (const Micros end = scheduler().now() + longest_step; !is_taken(); scheduler().sleep(5ms)) {
    if (scheduler().now() > end) return false;
  }
  return true;
}

bool await_situation(Box& box, Situation wanted) {
  return await_step([&] { return situation_on(box) == wanted; });
}

bool is_served_through(Box& entry) {
  const Micros began = scheduler().now();
  send_request(entry, 1ms);
  return await_step([] { return world().sleep_judge.open_requests() == 0; }) &&
         world().judge.last_acknowledgement() > began;
}

bool follow_move_of_sleeper(Script script, Operator& person, Box& target) {
  const Record& record = world().judge.record();
  if (!person.start(Mode::live, target)) return false;
  const bool goes_back = script == Script::abort_asleep;
  if (goes_back && await_step([&] { return !record.move || record.state() == State::probing; })) {
    is_served_through(target);
    person.give(Verb::abort);
  }
  const bool has_ended = await_step([&] { return !record.move; });
  // What the boxes do once the move has ended is part of it.
  scheduler().sleep(500ms);
  return has_ended &&
         record.last.value().outcome == (goes_back ? MoveOutcome::rolled_back : MoveOutcome::done) &&
         !target.runs_app() && !world().boxes.front().runs_app();
}

}  // namespace

bool follow_sleep_script(Script script, Operator& person, const std::function<void()>& arm) {
  Box& home = world().boxes.front();
  const bool moves = script >= Script::move_asleep;
  const bool evicts =
      script == Script::evict || script == Script::evict_mounted || script == Script::hand_over;
  if (script == Script::evict_mounted) {
    world().uses_wal = false;
    home.mount_volume();
    is_served_through(home);
  }
  SleepConfig config{.after = 200ms};
  if (evicts) config.evict_after = 1ms;
  if (script == Script::sleep) config.replication = 1min;
  Stage::let_app_sleep(config);
  if (!moves) arm();
  if (!await_situation(home, evicts ? Situation::evicted : Situation::asleep)) return false;
  if (moves) arm();
  if (moves) return follow_move_of_sleeper(script, person, world().boxes.back());
  const bool is_served = is_served_through(home);
  scheduler().sleep(100ms);
  return is_served;
}

}  // namespace rehome::sim
