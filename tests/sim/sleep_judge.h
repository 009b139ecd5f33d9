// The part of the judge that holds a story to the rules of sleep, wake and eviction. It also counts what
// happens in which situation, so that a test can demand that each race is reached.
#pragma once

#include <set>

#include "sdk/cpp/hooks/registry.h"
#include "tests/sim/box.h"

namespace rehome::sim {

// How a client's request ends. `cut` means that its connection broke.
REHOME_ENUM(Reply, served, cut, wake_failed, stopped, no_route)
// Where the instance is between running and being evicted, on one box.
REHOME_ENUM(Situation, awake, falling_asleep, asleep, waking, evicting, evicted, restoring)

// As the box's disk shows it.
Situation situation_on(Box& box);
bool has_sleep_note(Box& box);

class SleepJudge {
 public:
  // Counts "race: WHAT while SITUATION", by the situation on the holder.
  static void count_race(std::string_view what);

  void see_request();
  void see_reply(Reply reply);
  // A request that the box's app had has ended.
  static void see_use(Box& box) { box.last_used = scheduler().now(); }
  int open_requests() const { return open_requests_; }
  // From now on, a request may fail.
  void see_trouble() { has_seen_trouble_ = true; }
  void see_failed_wake() { has_failed_wake_ = true; }
  bool has_failed_wake() const { return has_failed_wake_; }
  // From now on, nothing can be concluded from a time that a box has written down.
  void see_wrong_clock() { has_seen_wrong_clock_ = true; }
  bool has_seen_wrong_clock() const { return has_seen_wrong_clock_; }

  void see_record(const Record& before, const Record& record);
  // A router has begun to hold requests, so the earlier causes of a wake are spent.
  void see_doze() { cause_.clear(); }
  // Something has happened that may start a sleeping app.
  void see_cause(std::string_view cause);
  void see_wake_asked();
  void see_start(Box& box);
  // The app is stopped on a box that has a sleep note and no fence.
  void see_stop_for_sleep(Box& box);

  void see_timer_added(const Timer& timer) { timer_ = timer; }
  void see_timer(Time due);
  const std::optional<Timer>& timer() const { return timer_; }
  Micros last_firing() const { return last_firing_; }

  // The operator has set the variable `setting_name` to `number`, which rises with each change. No fault of
  // the desk's has kept that from being announced.
  void see_setting(int64_t number);
  void see_setting_at_start(const Box& box, int64_t number);

 private:
  std::string cause_of_start(const Box& box) const;

  int open_requests_ = 0;
  bool has_seen_trouble_ = false;
  bool has_failed_wake_ = false;
  bool has_seen_wrong_clock_ = false;
  bool is_asleep_ = false;    // From a stop for sleep until a start that is no move's trial.
  bool was_evicted_ = false;  // Since it fell asleep.
  std::string cause_;
  std::set<const Box*> trial_boxes_;  // The targets of live moves since it fell asleep.
  bool is_ordered_to_sleep_ = false;  // Since the app last started.
  bool has_started_in_move_ = false;
  Micros wake_asked_at_{0};
  Micros last_start_{0};
  Micros last_firing_{0};
  std::optional<Timer> timer_;  // It is not due before its `due`.
  int64_t setting_ = 0;
  Micros setting_changed_at_{0};
};

constexpr const char* setting_name = "EDITION";

}  // namespace rehome::sim
