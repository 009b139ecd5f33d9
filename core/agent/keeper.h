// Keeps one instance as its record says, whenever no operation holds it: has a row for it, starts it after
// the start check, stops it, fires its timers, and gives it up when it is no longer this box's.
#pragma once

#include "core/agent/station.h"
#include "sdk/model/hooks/registry.h"

namespace rehome {

class Keeper {
 public:
  Keeper(Station& station, HostName host) : station_(station), host_(std::move(host)) {}

  // While a move waits for the app, timers and measuring would only lengthen its pause.
  enum class Extent { whole, start_only };
  // Call it under the host's lock. Gives the time until the next turn, if one is needed unprompted.
  Duration turn(Task& task, Extent extent = Extent::whole);
  // Has the next turn read the record. A turn that is only due to measure asks the store nothing, so that
  // idle instances cost no requests. Any thread may call it.
  void expect_news() { has_news_ = true; }
  // When the app last became healthy, if it is.
  std::optional<Time> healthy_since() const { return healthy_since_; }

 private:
  Duration catch_up(Task& task);
  Status reconcile(Task& task);
  Status keep_held(Task& task, const Row& row);
  Status keep(Task& task, const Record& record, const std::optional<Row>& found);
  Status keep_without_store(Task& task, const Row& row, const Error& outage);
  Status restart_without_store(Task& task, const Row& row, const Instance& instance, const Error& outage);
  Status stop(Task& task, const Instance& instance);
  Status start_checked(Task& task, const Record& record, const Instance& instance);
  Status take_over(Task& task, const Record& record, const Instance& instance) const;
  void end_refusal();
  // With no record, only the build that last ran may run.
  Status launch(Task& task, Instance instance, const Record* record);
  Result<bool> is_running(Task& task, const Instance& instance);
  // False, with a page, if the app has turned out to use other data than was moved. It is then probed again.
  bool check_use_of_data(Task& task, const Instance& instance);
  Status look_after(Task& task, const Instance& instance);
  Status fire_timers(Task& task, const Instance& instance, const std::string& hold);
  void measure(Task& task, const Instance& instance);
  void come_back_in(Duration wait) { next_turn_ = std::min(next_turn_, wait); }

  Station& station_;
  HostName host_;
  Extent extent_ = Extent::whole;
  std::optional<ServedHost> served_;
  std::optional<Instance> measured_;  // While it runs, and is as its record says.
  std::atomic<bool> has_news_ = false;
  Deadline reconciled_until_;
  std::optional<Time> healthy_since_;
  int64_t rendered_revision_ = 0;
  Duration next_turn_ = Task::no_deadline;
  Backoff retries_{200ms, 10s};
  // An app that keeps exiting is started less and less often, until it has stayed up for a while.
  Backoff restarts_{200ms, 30s};
  std::optional<Deadline> unchecked_until_;
  Deadline next_start_;
  Deadline stayed_up_;
  Deadline measured_until_;
};

}  // namespace rehome
