#include "tests/sim/stories.h"
#include "tests/sim/world.h"

namespace rehome::sim {
namespace {

constexpr Micros longest_script = 1min;

bool is_time_to_abort(Script script, const Box& target) {
  const State state = world().judge.record().state();
  if (script == Script::abort) return state == State::landed;
  if (script == Script::clean_rollback) return state == State::probing;
  return script >= Script::dirty_rollback && state == State::probing && target.app_is_up &&
         world().judge.last_acknowledgement() + 5ms > scheduler().now();
}

void follow(Script script, Operator& person) {
  Box& target = world().boxes.back();
  const bool is_offline = script == Script::offline || script == Script::staged || script == Script::abort;
  if (script == Script::clean_rollback) world().is_read_only_on = &target;
  if (script == Script::mounted) {
    world().uses_wal = false;
    world().boxes.front().mount_volume();
    target.mount_volume();
  }
  if (script == Script::staged && person.stage(target)) scheduler().sleep(1s);
  person.start(is_offline ? Mode::offline : Mode::live, target);
  for (const Micros end = scheduler().now() + longest_script;
       world().judge.record().move && scheduler().now() < end;) {
    if (is_time_to_abort(script, target)) {
      person.give(Verb::abort);
    } else {
      person.tend();
    }
    await_news(is_offline ? 100ms : 5ms);
  }
  world().is_read_only_on = nullptr;
}

// For the moment after the seal is stored. Few power losses would come in time to show that it is not.
void expect_sealers_journal_synced() {
  const Inode& folder = *world().boxes.front().peek("journals/" + host.str());
  for (const auto& [name, journal] : folder.now.entries) {
    const auto synced = folder.synced.entries.find(name);
    if (name.ends_with(".sealer.json") &&
        (synced == folder.synced.entries.end() || synced->second != journal))
      world().judge.violation("the seal is stored before its journal is synced");
  }
}

MoveOutcome outcome_of(Script script) {
  if (script < Script::abort) return MoveOutcome::done;
  return script == Script::abort ? MoveOutcome::aborted : MoveOutcome::rolled_back;
}

bool follow_move_script(Script script, Operator& person, const std::function<void()>& arm) {
  arm();
  follow(script, person);
  // What the boxes do once the move has ended is part of it.
  scheduler().sleep(200ms);
  const std::optional<LastMove>& last = world().judge.record().last;
  return last && last->outcome == outcome_of(script);
}

}  // namespace

int64_t tell_scripted_story(Stage& stage, Script script, Fault fault, int64_t moment) {
  int64_t moments = 0;
  bool is_sealed = false;
  stage.faults().longest = 200ms;
  const auto at_moment = [&](Box& box, Moment kind) {
    if (world().judge.has_seen_seal() && !std::exchange(is_sealed, true)) expect_sealers_journal_synced();
    const bool strikes = &box != &*world().desk && fits(fault, kind) && ++moments == moment;
    return strikes ? stage.faults().strike(fault, box) : 0;
  };
  Operator person(stage.desk_wiring(), stage.faults());
  const auto arm = [&] { world().at_moment = at_moment; };
  const bool is_by_the_book = theme_of(script) == Theme::sleeping ? follow_sleep_script(script, person, arm)
                                                                  : follow_move_script(script, person, arm);
  if (moment == 0 && !is_by_the_book)
    world().judge.violation("the script {} does not end as it should", script);
  stage.end();
  return moments;
}

}  // namespace rehome::sim
