// What is known about one app's runs and health checks, and what follows from that. It has no effects.
#pragma once

#include <deque>

#include "core/agent/waker.h"
#include "sdk/cpp/types/app.h"

namespace rehome {

// The part that outlasts an agent. It is for display only, so a file that cannot be read is ignored.
struct RestartHistory {
  std::string placement;  // The incarnation and generation that it is about.
  int64_t restarts = 0;
  std::string last_exit;
  std::optional<Time> last_exit_at;
  REHOME_FIELDS(placement, restarts, last_exit, last_exit_at)
};

// Not thread-safe.
class AppHealth {
 public:
  explicit AppHealth(RestartHistory history) : history_(std::move(history)) {}

  // Takes the app's settings, which a reload may have changed.
  void configure(const Instance& instance);

  // Another pid than before means that a service manager has restarted the app.
  void note_running(int64_t pid, Time now);
  void note_exit(const std::string& how, Time now);
  // rehome has stopped the app on purpose.
  void note_stopped();
  // rehome has started the app. One that keeps exiting is started less and less often.
  void note_start();
  void note_check(const Status& result, Time now);

  bool is_running() const { return is_running_; }
  bool has_run() const { return epoch_ > 0; }
  // Rises whenever a run begins or ends, so that a result from an earlier run can be told.
  int64_t epoch() const { return epoch_; }
  // False while the first health check of a run is under way.
  bool is_judged() const { return !is_running_ || is_judged_; }
  // When this run first passed its health check.
  std::optional<Time> healthy_since() const { return healthy_since_; }
  Duration time_to_start() const { return next_start_.left(); }
  Duration time_to_check() const { return next_check_.left(); }

  // It has exited several times lately, and this run has not yet clearly outlasted those.
  bool is_crashing() const;
  // Whether it is too early to say that this run will last.
  bool is_soaking() const;
  // Whether `health.restart` asks for this run to be ended.
  bool needs_restart() const;
  // Why the app is not well, or empty.
  std::string problem() const;
  const RestartHistory& history() const { return history_; }

 private:
  Health settings_;
  std::string log_;  // Where to read about an exit.
  RestartHistory history_;
  int64_t epoch_ = 0;
  bool is_running_ = false;
  bool has_exited_ = false;  // And has not run since.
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
  Deadline stayed_up_;
  Backoff rechecks_{200ms, 10s};
  Deadline next_check_;
};

}  // namespace rehome
