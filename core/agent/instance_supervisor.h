// Keeps one instance on this box as its record says, whenever no move holds it. It creates the instance's
// row, starts the app after the start check, stops it, fires its timers, and retires the instance once the
// record places it elsewhere. It puts an idle instance to sleep, and wakes it. Between its turns, AppMonitor
// watches the app.
//
// The agent's main loop gives it turns. So do RoleRunner and LiveCut, when a role has released its hold and
// the app must be started, and WakeQueue.
#pragma once

#include "core/agent/agent_services.h"
#include "core/agent/restart_runner.h"
#include "core/agent/sleep_runner.h"
#include "sdk/cpp/hooks/registry.h"

namespace rehome {

// Whether a store or a disk has failed, rather than a check.
inline bool is_outage(const Error& error) {
  return error.code == Code::unavailable || error.outcome == Outcome::unknown;
}
// Whether the record lets the holder start the app, if no operation holds the row.
bool lets_app_start(const Record& record, const Instance& instance);
// How long a wake waits for the store, and so also how long a sleeping instance's turn may keep one waiting.
constexpr Duration wake_store_patience = 1s;

// The host's lock keeps its turns apart. Only the methods that say so may be called without that lock.
class InstanceSupervisor {
 public:
  InstanceSupervisor(AgentServices& services, HostName host) : services_(services), host_(std::move(host)) {}

  enum class Extent {
    whole,
    // For a move that waits for the app. The turn waits until the app is healthy, and leaves out firing
    // timers and measuring the directory, which would lengthen the pause.
    start_only,
    // The same for a request or a timer that needs a sleeping instance.
    wake,
  };
  // Requires the host's lock. Errors are logged, shown in the fleet entry, and retried in a later turn.
  // Returns the time until the next turn is due, or Task::no_deadline if none is.
  Duration turn(Task& task, Extent extent = Extent::whole);

  // Any thread may call the rest.

  // Makes the next turn read the record. Without this, a turn that is due only to measure the directory does
  // not call the store, so that idle instances cost no requests.
  void expect_change() { expects_change_ = true; }
  // Call this when a move cannot go on because of `error`. `spent` is how long the failed attempt took. It
  // pages once the move has kept the app down on this box for `moves.deadlines.outage`.
  void note_move_is_blocked(Task& task, const Error& error, Duration spent);
  // Resolves that page, and resets its timer.
  void note_move_goes_on();
  // Returns when the app's present run first passed its health check, if it has.
  std::optional<Time> healthy_since() const { return services_.monitor.healthy_since(host_); }
  // Whether the last turn has left nothing to do or to remember: the instance sleeps, or has no row here.
  bool is_dispensable() const { return is_dispensable_; }

 private:
  Duration reconcile_and_report(Task& task);
  Status reconcile(Task& task);
  Result<std::optional<Row>> settled_row(Task& task);
  Result<std::optional<Record>> record_to_follow(Task& task, const std::optional<Row>& row) const;
  void stop_supervising();
  Status supervise_held(Task& task, const Row& row);
  Status supervise(Task& task, const Record& record, const std::optional<Row>& found);
  Status supervise_awake(Task& task, const Record& record, const std::optional<Row>& found,
                         Instance instance);
  Status render_settings(Task& task, const Record& record, const Instance& instance);
  Status supervise_without_store(Task& task, const Row& row, const Error& outage);
  Status restart_without_store(Task& task, const Row& row, const Instance& instance, const Error& outage);
  Status stop(Task& task, const Instance& instance);
  // Makes the start check, renders the settings, and takes the lease.
  Status clear_for_start(Task& task, const Record& record, const Instance& instance);
  Status start_checked(Task& task, const Record& record, const Instance& instance);
  Status check_start_late(Task& task, const Record& record, const Instance& instance) const;
  void resolve_start_check_page();
  // If `record` is null, only the build that last ran may run.
  Status launch(Task& task, Instance instance, const Record* record);
  Result<bool> is_running(Task& task, const Instance& instance);
  // Pages if the app turns out to use data other than what was moved.
  void check_use_of_data(Task& task, const Instance& instance);
  Status serve_running_app(Task& task, const Instance& instance);
  Status fire_timers(Task& task, const Instance& instance, const std::string& hold);
  void measure_if_settled(Task& task, const Instance& instance);
  void measure(Task& task, const Instance& instance);

  // These are in instance_supervisor_sleep.cpp.
  Status supervise_sleeper(Task& task, const Record& record, const Row& row, const Instance& instance);
  Status supervise_sleeper_without_store(Task& task, const Row& row, const Instance& instance,
                                         const Error& outage);
  Status keep_asleep(Task& task, const Record& record, const Row& row, const Instance& instance);
  Status wake(Task& task, const Record* record, const Row& row, const Instance& instance,
              const Error& outage);
  Status start_sleeper(Task& task, const Record* record, const Row& row, Instance instance,
                       const Error& outage);
  Result<Instance> with_program_to_wake(Task& task, const Record& record, Instance instance) const;
  void follow_sleep_order(Task& task, const Record& record, const Instance& instance);
  void end_sleep_order(const Record& record, const Status& outcome);
  Duration sleep_if_idle(Task& task);
  void report();

  void come_back_in(Duration wait) { next_turn_ = std::min(next_turn_, wait); }

  AgentServices& services_;
  HostName host_;
  RestartRunner restarts_{services_, host_};
  SleepRunner sleep_{services_, host_};
  std::optional<Instance> may_sleep_;  // Set while the app is healthy, has `sleep`, and nothing is under way.
  std::string timer_problem_;
  bool is_waking_ = false;
  // While it is waking: the revision for which the instance was cleared to start before it slept.
  int64_t cleared_revision_ = 0;
  std::atomic<bool> is_dispensable_ = false;
  Extent extent_ = Extent::whole;     // Of the present turn.
  std::optional<ServedHost> served_;  // What the fleet entry should say, while the instance is served here.
  std::optional<Instance> measured_;  // Set while the app is healthy and as its record says.
  std::atomic<bool> expects_change_ = false;
  Deadline reconciled_until_;      // When to reconcile again, even if nothing has changed.
  bool is_refused_ = false;        // The last turn decided that the app may not start.
  int64_t rendered_revision_ = 0;  // The revision of the record at which the settings were last rendered.
  std::optional<int64_t> stopped_revision_;  // That of the record for which the app was last stopped.
  Duration next_turn_ = Task::no_deadline;
  Backoff retries_{200ms, 10s};
  std::optional<Deadline> unchecked_until_;  // When to page that the start check cannot be made.
  Deadline measured_until_;                  // When to measure the directory again.
  Mutex blocked_mutex_;
  std::optional<Deadline> blocked_until_ GUARDED_BY(blocked_mutex_);  // When to page about a blocked move.
};

}  // namespace rehome
