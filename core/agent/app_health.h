// Tracks one app's runs, exits and health checks, and decides from them whether it is healthy, crashing or
// due for a restart. It reads the monotonic clock and has no side effects. AppMonitor keeps one for each app,
// and acts on it.
#pragma once

#include <deque>

#include "core/agent/waker.h"
#include "sdk/cpp/types/app.h"

namespace rehome {

// The part that is saved across restarts of the agent. It is for display only, so a file that cannot be read
// is ignored.
struct RestartHistory {
  std::string placement;  // The incarnation and generation that it is about.
  int64_t restarts = 0;
  std::string last_exit;
  std::optional<Time> last_exit_at;
  REHOME_FIELDS(placement, restarts, last_exit, last_exit_at)
};

// Not thread-safe. A run lasts from a start of the app until its exit or stop.
class AppHealth {
 public:
  explicit AppHealth(RestartHistory history) : history_(std::move(history)) {}

  // Copies the app's health settings. Call it again after a reload.
  void configure(const Instance& instance);

  // The app was found running. A new pid means that a service manager has restarted it, and counts as an
  // exit.
  void note_running(int64_t pid, Time now);
  // The app has ended by itself, or was stopped for being unhealthy. `how` is the cause, or empty if unknown.
  void note_exit(const std::string& how, Time now);
  // rehome has stopped the app on purpose, which does not count as an exit.
  void note_stopped();
  // rehome has started the app. This sets the delay before the next start, which grows while the app keeps
  // exiting.
  void note_start();
  // Records the result of a health check, and schedules the next.
  void note_check(const Status& result, Time now);

  bool is_running() const { return is_running_; }
  bool has_run() const { return epoch_ > 0; }
  // Increases whenever a run begins or ends, so that a result from an earlier run can be recognised.
  int64_t epoch() const { return epoch_; }
  // False while the first health check of a run is under way.
  bool is_judged() const { return !is_running_ || is_judged_; }
  // Returns when this run first passed its health check, if it has.
  std::optional<Time> healthy_since() const { return healthy_since_; }
  // These return the time until the app may be started again, and until its next health check is due.
  Duration time_to_start() const { return next_start_.left(); }
  Duration time_to_check() const { return next_check_.left(); }

  // Whether the app has exited several times lately, and this run has not yet clearly outlasted those runs.
  bool is_crashing() const;
  // Whether it is too early to say that this run will last.
  bool is_soaking() const;
  // Whether `health.restart` asks for this run to be ended.
  bool needs_restart() const;
  // Returns why the app is unhealthy, or an empty string.
  std::string problem() const;
  const RestartHistory& history() const { return history_; }

 private:
  Health settings_;
  std::string log_;  // Where to read about an exit.
  RestartHistory history_;
  int64_t epoch_ = 0;
  bool is_running_ = false;
  bool has_exited_ = false;  // The app has exited, and has not run since.
  int64_t pid_ = 0;
  Stopwatch run_;
  bool is_judged_ = false;
  std::optional<Time> healthy_since_;
  Stopwatch healthy_for_;
  std::optional<Stopwatch> failing_for_;
  bool is_unresponsive_ = false;  // The last failure was the health check's own, which a restart may cure.
  std::string failure_;
  std::deque<Stopwatch> recent_exits_;
  Duration uptime_to_recover_ = 0ms;  // Zero unless it has been crashing.
  Backoff restarts_{200ms, 30s};
  Deadline next_start_;
  Deadline stayed_up_;  // Once this has passed, the delay between starts is reset.
  Backoff rechecks_{200ms, 10s};
  Deadline next_check_;
};

}  // namespace rehome
