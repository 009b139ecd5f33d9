// Keeps one instance as its record says, whenever no operation holds it: has a row for it, starts it after
// the start check, stops it, fires its timers, and gives it up when it is no longer this box's. The
// AppMonitor watches the app in between.
#pragma once

#include "core/agent/agent_services.h"
#include "sdk/cpp/hooks/registry.h"

namespace rehome {

class InstanceSupervisor {
 public:
  InstanceSupervisor(AgentServices& services, HostName host) : services_(services), host_(std::move(host)) {}

  // While a move waits for the app, timers and measuring would only lengthen its pause. Only
  // `start_only` waits for the app to become healthy.
  enum class Extent { whole, start_only };
  // Call it under the host's lock. Gives the time until the next turn, if one is needed unprompted.
  Duration turn(Task& task, Extent extent = Extent::whole);
  // Has the next turn read the record. A turn that is only due to measure asks the store nothing, so that
  // idle instances cost no requests. Any thread may call it.
  void expect_change() { expects_change_ = true; }
  // Pages if a move has reconciled the app down on this box for `moves.deadlines.outage`, and cannot go on
  // because of `error`. `spent` is how long the failed try took. Any thread may call these two.
  void note_move_is_blocked(Task& task, const Error& error, Duration spent);
  void note_move_goes_on();
  // When the app last became healthy, if it is.
  std::optional<Time> healthy_since() const { return services_.monitor.healthy_since(host_); }

 private:
  Duration reconcile_and_report(Task& task);
  Status reconcile(Task& task);
  void stop_supervising();
  Status supervise_held(Task& task, const Row& row);
  Status supervise(Task& task, const Record& record, const std::optional<Row>& found);
  Status supervise_without_store(Task& task, const Row& row, const Error& outage);
  Status restart_without_store(Task& task, const Row& row, const Instance& instance, const Error& outage);
  Status stop(Task& task, const Instance& instance);
  Status start_checked(Task& task, const Record& record, const Instance& instance);
  Status check_start_late(Task& task, const Record& record, const Instance& instance) const;
  void resolve_start_check_page();
  // With no record, only the build that last ran may run.
  Status launch(Task& task, Instance instance, const Record* record);
  Result<bool> is_running(Task& task, const Instance& instance);
  // Pages if the app has turned out to use other data than was moved.
  void check_use_of_data(Task& task, const Instance& instance);
  Status serve_running_app(Task& task, const Instance& instance);
  Status fire_timers(Task& task, const Instance& instance, const std::string& hold);
  void measure(Task& task, const Instance& instance);
  void come_back_in(Duration wait) { next_turn_ = std::min(next_turn_, wait); }

  AgentServices& services_;
  HostName host_;
  Extent extent_ = Extent::whole;
  std::optional<ServedHost> served_;
  std::optional<Instance> measured_;  // While it runs, and is as its record says.
  std::atomic<bool> expects_change_ = false;
  Deadline reconciled_until_;
  bool is_refused_ = false;  // The last turn decided that the app may not start.
  int64_t rendered_revision_ = 0;
  Duration next_turn_ = Task::no_deadline;
  Backoff retries_{200ms, 10s};
  std::optional<Deadline> unchecked_until_;
  Deadline measured_until_;
  std::mutex blocked_mutex_;
  std::optional<Deadline> blocked_until_;  // Under that mutex.
};

}  // namespace rehome
