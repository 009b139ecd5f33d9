// The part of InstanceSupervisor that decides about a sleeping instance. start_sleeper() has the steps of a
// wake.
#include "core/agent/eviction.h"
#include "core/agent/instance_supervisor.h"
#include "core/agent/local_start.h"
#include "core/protocol/locate.h"
#include "sdk/cpp/hooks/builds.h"
#include "sdk/internal/box/instance_user.h"
#include "sdk/internal/box/start_check.h"
#include "sdk/internal/os/system_info.h"

namespace rehome {
namespace {

// While the instance slept, its port may have gone to another instance, or been taken by any process.
Result<Row> with_free_port(Task& task, Row row, const Instance& instance) {
  constexpr int most_ports_to_try = 5;
  for (int tried = 0; tried < most_ports_to_try && (row.port == 0 || is_port_taken(row.port)); ++tried) {
    if (instance.app.ports.first == 0) break;
    row = TRY(task.call(hooks::registry_ensure_row,
                        {row.host, row.app, row.incarnation, instance.app.ports, instance.dir, "", true}));
  }
  return row;
}

}  // namespace

Status InstanceSupervisor::supervise_sleeper(Task& task, const Record& record, const Row& row,
                                             const Instance& instance) {
  // The app runs after a move's trial, or if the agent ended before it had stopped it.
  const bool is_running = !sleep_.is_evicted() && TRY(task.call(hooks::runtime_status, {instance})).running;
  if (is_running || record.wish == Wish::stopped) {
    TRY(sleep_.forget());
    return supervise_awake(task, record, row, instance);
  }
  const std::optional<Restart> asked = restarts_.is_due(record) ? record.restart : std::nullopt;
  const bool is_ordered_to_wake = asked && asked->order == SleepOrder::wake;
  const bool must_run = extent_ == Extent::wake || is_ordered_to_wake || (asked && !asked->version.empty()) ||
                        (instance.app.is_known() && !can_sleep(task, instance.app));
  if (must_run && lets_app_start(record, instance)) {
    Status woken = wake(task, &record, row, instance, {});
    if (failed_with(woken, Code::cancelled)) return woken;
    if (asked && restarts_.is_due(record)) end_sleep_order(record, woken);
    return can_sleep(task, instance.app) ? Status() : woken;
  }
  TRY(keep_asleep(task, record, row, instance));
  if (asked && asked->order) end_sleep_order(record, {});
  if (asked && !asked->order)
    restarts_.conclude(record, {}, "it is asleep, and starts anew at its next wake");
  return {};
}

// Does all of a start that needs the store, whenever the record has changed, so that a wake need not.
Status InstanceSupervisor::keep_asleep(Task& task, const Record& record, const Row& row,
                                       const Instance& instance) {
  services_.monitor.unwatch(host_);
  served_->running = false;
  TRY(sleep_.stay_asleep(task, row, instance, std::nullopt));
  if (record.move) return {};
  const bool has_changed = sleep_.note().value().revision != record.revision;
  if (has_changed && sleep_.is_evicted()) {
    Task bounded(task, 2 * wake_store_patience);
    TRY(render_settings(bounded, record, instance));
  } else if (has_changed) {
    TRY(update_marker_after_relocation(task, record, instance));
    TRY(clear_for_start(task, record, instance));
    TRY(keep_private(services_.disk, instance, false));
    Task bounded(task, wake_store_patience);
    TRY(note_standby_history(bounded, row, instance));
  }
  TRY(sleep_.stay_asleep(task, row, instance, record.revision));
  served_->revision = record.revision;
  if (has_changed) {
    report();
    services_.heartbeat.mark_stale();
  }
  is_dispensable_ = is_at_rest(record);
  return {};
}

Status InstanceSupervisor::supervise_sleeper_without_store(Task& task, const Row& row,
                                                           const Instance& instance, const Error& outage) {
  if (outage.code == Code::cancelled) return Failure(outage);
  if (!sleep_.is_evicted() && TRY(task.call(hooks::runtime_status, {instance})).running) {
    TRY(sleep_.forget());
    return supervise_without_store(task, row, outage);
  }
  if (extent_ == Extent::wake || (instance.app.is_known() && !can_sleep(task, instance.app))) {
    TRY(wake(task, nullptr, row, instance, outage));
  } else {
    TRY(sleep_.stay_asleep(task, row, instance, std::nullopt));
  }
  return Failure(outage);
}

// `record` is null if the store does not answer, and `outage` then says why.
Status InstanceSupervisor::wake(Task& task, const Record* record, const Row& row, const Instance& instance,
                                const Error& outage) {
  const Stopwatch clock;
  const Result<Row> placed = with_free_port(task, row, instance);
  if (failed_with(placed, Code::conflict) && extent_ == Extent::wake && sleep_.may_wait_for_port(instance))
    return waiting(Code::cancelled, "the work was interrupted, and will be taken up again");
  const Extent extent = std::exchange(extent_, Extent::wake);
  cleared_revision_ = sleep_.is_evicted() ? 0 : sleep_.note().value().revision;
  served_->bytes = sleep_.note().value().bytes;
  sleep_.begin_wake(instance);
  is_waking_ = true;
  Status woken = placed ? start_sleeper(task, record, *placed, instance, outage) : Failure(placed.error());
  if (woken && !healthy_since()) woken = failure(Code::unavailable, "the app has not started");
  is_waking_ = false;
  extent_ = extent;
  sleep_.end_wake(task, instance, woken);
  if (woken) task.log(Level::info, text("{}: awake after {}", host_, format_duration(clock.elapsed())));
  if (!woken && !failed_with(woken, Code::cancelled))
    task.log(Level::warning, text("{}: the wake has failed: {}", host_, woken.error()));
  // The next turn fires the timers.
  come_back_in(0ms);
  return woken;
}

Status InstanceSupervisor::start_sleeper(Task& task, const Record* record, const Row& row, Instance instance,
                                         const Error& outage) {
  std::optional<Record> restored;
  if (record == nullptr) {
    if (sleep_.is_evicted() || outage.code == Code::corrupt) return Failure(outage);
    const Result<Marker> allowed = check_local_start(task.wiring().config(), row, instance);
    if (!allowed) return waiting(Code::unavailable, "{}, and {}", outage.reason, allowed.error().reason);
  } else if (sleep_.is_evicted()) {
    restored = TRY(restore_evicted(task, services_, *record, instance));
    record = &*restored;
    if (record->wish != Wish::running)
      return waiting(Code::cancelled, "it was stopped while it was restored");
  }
  instance.port = row.port;
  TRY(sleep_.remove_note());
  // An upgrade lets requests through by itself.
  if (record != nullptr && record->is_restarting()) TRY(sleep_.sync_removal());
  TRY(task.fault_point("sleep.ended"));
  if (record != nullptr) return supervise_awake(task, *record, row, instance);
  services_.monitor.watch(instance);
  TRY(is_running(task, instance));
  TRY(launch(task, instance, nullptr));
  return serve_running_app(task, instance);
}

Result<Instance> InstanceSupervisor::with_program_to_wake(Task& task, const Record& record,
                                                          Instance instance) const {
  if (!instance.app.builds) return instance;
  if (task.is_wired(hooks::builds_before_wake)) {
    const Result<Program> chosen = task.call(hooks::builds_before_wake, {record, instance});
    if (chosen || chosen.error().outcome == Outcome::fail) {
      instance.build = TRY(chosen).path;
      return instance;
    }
  }
  if (!services_.records.is_store_out_of_reach()) {
    Task bounded(task, instance.app.health.timeout / 3);
    Result<Instance> chosen = with_program(bounded, record, instance);
    if (chosen || chosen.error().outcome == Outcome::fail) return chosen;
  }
  return with_last_program(task, instance);
}

// For `instance sleep` or `instance wake` on an instance that is awake.
void InstanceSupervisor::follow_sleep_order(Task& task, const Record& record, const Instance& instance) {
  const auto follow = [&]() -> Status {
    if (record.wish != Wish::running) return failure(Code::conflict, "it has been stopped");
    if (record.restart.value().order == SleepOrder::wake) {
      sleep_.note_activity();
      return served_->running ? services_.monitor.await_health(task, instance)
                              : failure(Code::unavailable, "the app is not running");
    }
    if (!can_sleep(task, instance.app))
      return failure(Code::invalid, "app {} does not sleep on box {}", instance.app.name, services_.box.name);
    TRY(sleep_.sleep_if_idle(task, instance, {.host = host_, .bytes = served_->bytes}, true));
    measured_.reset();
    return {};
  };
  const Status followed = follow();
  if (!failed_with(followed, Code::cancelled)) end_sleep_order(record, followed);
}

// The fleet entry goes first, so that whoever sees the outcome also sees its effect.
void InstanceSupervisor::end_sleep_order(const Record& record, const Status& outcome) {
  report();
  services_.heartbeat.mark_stale();
  static_cast<void>(services_.heartbeat.flush(2 * wake_store_patience));
  restarts_.conclude(record, outcome, "");
}

Duration InstanceSupervisor::sleep_if_idle(Task& task) {
  if (!served_ || !healthy_since()) return Task::no_deadline;
  const Instance instance = may_sleep_.value();
  const Result<Duration> wait = sleep_.sleep_if_idle(
      task, instance, {.host = host_, .bytes = served_->bytes, .revision = rendered_revision_});
  if (!wait) task.log(Level::warning, text("{}: it cannot fall asleep: {}", host_, wait.error()));
  if (!sleep_.note()) return wait.value_or(std::max(instance.app.sleep.value().after, retries_.next()));
  may_sleep_.reset();
  measured_.reset();
  is_dispensable_ = wait && rendered_revision_ == served_->revision && served_->problem.empty();
  served_->problem.clear();
  reconciled_until_ = Deadline(is_dispensable_ ? Task::no_deadline : retries_.next());
  return Task::no_deadline;
}

// Publishes what the turn has found.
void InstanceSupervisor::report() {
  const std::optional<SleepNote>& note = sleep_.note();
  if (!served_ || !note) return services_.monitor.report(host_, served_, is_refused_, timer_problem_);
  served_->running = false;
  ServedHost asleep = served_of(host_, *note);
  asleep.revision = std::max(asleep.revision, served_->revision);
  asleep.env_format = served_->env_format;
  if (asleep.problem.empty()) asleep.problem = served_->problem;
  services_.heartbeat.set_served(host_, asleep);
}

}  // namespace rehome
