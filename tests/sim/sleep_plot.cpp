#include "tests/sim/sleep_plot.h"

#include "tests/sim/edge.h"
#include "tests/sim/world.h"

namespace rehome::sim {
namespace {

// An eviction that has failed is tried again after as long as it has been failing, and a story is short.
constexpr Micros time_to_rest = 5min;
// The agent looks for due timers twice a second. The rest is for the wake, which may have to restore.
constexpr Micros timer_lateness = 3s;

Box& holder_box() { return *world().find(world().judge.record().holder); }

}  // namespace

SleepPlot::SleepPlot(Stage& stage) : stage_(stage) {
  config_.after = dice().one_of<Duration>({50ms, 300ms, 1s});
  if (!dice().one_in(3)) config_.evict_after = dice().one_of<Duration>({1ms, 1ms, 1s});
  if (dice().one_in(2)) config_.replication = dice().one_of<Duration>({2s, 10s});
  Stage::let_app_sleep(config_);
  if (dice().one_in(10)) another_box().configure({.replication = config_.replication});
  if (dice().one_in(2)) Stage::add_timer(dice().one_of<Duration>({2s, 5s, 11s}));
  world().dawdles_at_points = true;
}

void SleepPlot::begin() {
  players_.push_back(
      &scheduler().start_process(world().desk->machine, "clients", [this] { send_requests(); }));
  players_.push_back(&scheduler().start_process(world().desk->machine, "keeper", [this] { keep_house(); }));
}

// Waits until the instance is in a situation that the dice choose, or for a few seconds.
void SleepPlot::await_cue() const {
  const Situation wanted =
      config_.evict_after && !dice().one_in(3)
          ? dice().one_of({Situation::evicting, Situation::evicted, Situation::restoring})
          : dice().one_of({Situation::falling_asleep, Situation::asleep, Situation::waking});
  const Micros end = scheduler().now() + dice().between(2s, 10s);
  while (!is_over_ && scheduler().now() < end) {
    scheduler().wait(world().cue(), end);
    if (situation_on(holder_box()) == wanted && !dice().one_in(3)) break;
  }
  scheduler().sleep(dice().between(10us, 20ms));
}

void SleepPlot::send_requests() const {
  constexpr int most_open_requests = 6;
  const auto longest_pause = dice().one_of<Micros>({2s, 8s, 20s});
  while (true) {
    const uint64_t timing = dice().below(4);
    if (timing == 0) scheduler().wait(&is_over_, scheduler().now() + dice().between(500ms, longest_pause));
    if (timing == 1) await_news(longest_pause);
    if (timing > 1) await_cue();
    if (is_over_) return;
    for (uint64_t burst = 1 + dice().below(2); burst > 0; --burst) {
      Box& entry = dice().one_in(2) ? holder_box() : dice().pick(world().boxes);
      if (world().sleep_judge.open_requests() < most_open_requests)
        send_request(entry, dice().between(100us, dice().one_in(8) ? 1500ms : 20ms));
    }
    // This lands some requests at the moment of falling asleep.
    if (!dice().one_in(4)) continue;
    scheduler().sleep(config_.after + dice().between(1ms, 50ms));
    if (!is_over_) send_request(holder_box(), 1ms);
  }
}

void SleepPlot::strike_holder() {
  if (strikes_left_ == 0) return;
  --strikes_left_;
  if (dice().one_in(8)) {
    count("fault", "edge_crash");
    world().sleep_judge.see_trouble();
    return kill_edge(holder_box());
  }
  if (config_.evict_after && dice().one_in(8)) {
    world().store.spoils_evicted_until = scheduler().now() + dice().between(2s, 15s);
    return;
  }
  stage_.faults().strike(dice().one_of({Fault::kill, Fault::kill, Fault::power_loss, Fault::power_loss,
                                        Fault::kill_then_power_loss, Fault::partition, Fault::full_disk,
                                        Fault::unreliable_store, Fault::restart}),
                         holder_box());
}

void SleepPlot::do_deed(Operator& person) {
  const uint64_t deed = dice().below(12);
  if (deed < 2) person.order(SleepOrder::sleep);
  if (deed == 2) person.order(SleepOrder::wake);
  if (deed == 3 && dice().one_in(2)) person.order(std::nullopt);
  if (deed == 4 && !world().judge.record().move) person.change_setting(++setting_);
  if (deed == 5 && dice().one_in(4)) {
    Box& box = holder_box();
    box.configure(box.lets_app_sleep ? SleepConfig{.replication = config_.replication} : config_);
  }
  if (deed == 6 && dice().one_in(4) && person.wish(Wish::stopped)) {
    scheduler().sleep(dice().between(1ms, 2s));
    person.wish(Wish::running);
  }
  if (deed > 6) strike_holder();
}

void SleepPlot::keep_house() {
  Operator person(stage_.desk_wiring(), stage_.faults());
  for (await_cue(); !is_over_; await_cue()) do_deed(person);
}

bool SleepPlot::prepare_move(Operator& person) {
  await_cue();
  const Record& record = world().judge.record();
  const bool has_copy = config_.replication || record.eviction;
  if (!has_faults_ || !has_copy || record.move || !dice().one_in(3)) return true;
  SleepJudge::count_race("relocation");
  // The operator vouches that the box is off, so it stays off until the record says so or never will.
  Box& dead = holder_box();
  dead.is_kept_off = true;
  stage_.faults().strike(Fault::power_loss, dead);
  person.relocate(dead, another_box());
  while (world().store.writes_on_their_way > 0) scheduler().sleep(10ms);
  dead.is_kept_off = false;
  scheduler().after(dice().between(1ms, 10s), [&dead] { dead.start(); });
  return false;
}

void SleepPlot::expect_rest() const {
  Judge& judge = world().judge;
  Box& holder = holder_box();
  const SleepJudge& sleep_judge = world().sleep_judge;
  if (!holder.lets_app_sleep || judge.is_abandoned() || sleep_judge.has_seen_wrong_clock()) return;
  const Micros began = scheduler().now();
  const std::optional<Timer>& timer = sleep_judge.timer();
  const Situation goal = config_.evict_after && !timer ? Situation::evicted : Situation::asleep;
  for (; situation_on(holder) != goal && situation_on(holder) != Situation::evicted;
       scheduler().sleep(100ms)) {
    if (scheduler().now() > began + time_to_rest)
      return judge.violation("the idle instance is {}, and never {}", situation_on(holder), goal);
  }
  if (!timer) return;
  const Micros asleep_at = scheduler().now();
  for (; sleep_judge.last_firing() < asleep_at; scheduler().sleep(100ms)) {
    if (scheduler().now() > asleep_at + timer->every + timer_lateness)
      return judge.violation("a timer is due, and does not wake the instance");
  }
}

void SleepPlot::end() {
  is_over_ = true;
  for (const void* awaited : {world().cue(), world().judge.news(), static_cast<const void*>(&is_over_)})
    scheduler().wake(awaited);
  for (const Process* player : players_) {
    while (player->is_alive) scheduler().wait(player);
  }
  world().dawdles_at_points = false;
  stage_.settle();
  if (dice().one_in(2)) expect_rest();
  Stage::inspect_after_power_loss();
}

}  // namespace rehome::sim
