#include "core/agent/instance_supervisor.h"

#include "core/agent/app_checks.h"
#include "core/agent/local_start.h"
#include "core/agent/placement.h"
#include "core/agent/timer_firing.h"
#include "core/notify/rules.h"
#include "core/protocol/records.h"
#include "core/protocol/transitions.h"
#include "sdk/cpp/hooks/data.h"
#include "sdk/cpp/hooks/runtime.h"
#include "sdk/cpp/hooks/settings.h"
#include "sdk/internal/box/instance_user.h"
#include "sdk/internal/box/start_check.h"
#include "sdk/internal/env/env_file.h"
#include "sdk/internal/os/system_info.h"
#include "sdk/internal/store/lease.h"

namespace rehome {
namespace {

Duration measuring_interval(const Config& config) {
  return std::min<Duration>(5min, 15 * config.moves.heartbeat);
}

bool is_moving_from(const BoxName& box, const std::optional<Record>& record, const Row& row) {
  return record && record->move && record->incarnation == row.incarnation && row.hold.empty() &&
         record->move->source == box;
}

// An offline move may wait in `stopping` for as long as a check fails. The source role holds the row before
// it stops the app, so until then an app that exits is restarted. Services are excluded, because their guard
// would refuse the start.
bool awaits_offline_stop(const Record& record, const Instance& instance) {
  return record.state() == State::stopping && record.move->mode == Mode::offline &&
         record.move->lost.empty() && instance.app.runtime.empty();
}

void watch_as_wished(AppMonitor& monitor, const Record& record, const Instance& instance) {
  if (record.wish == Wish::running) monitor.watch(instance);
  if (record.wish == Wish::stopped) monitor.unwatch(instance.host);
}

Status release_any_hold(Task& task, const HostName& host, const std::optional<Row>& row) {
  if (row && !row->hold.empty()) TRY(task.call(hooks::registry_release_hold, {host, row->hold}));
  return {};
}

// Has the runtime note which data the app uses, and returns a reason if that is not the data that was moved.
// If the runtime cannot observe, the check before a move relies on what it can see at that time.
std::string observe(Task& task, const Instance& instance) {
  if (!is_provided_for(task, instance.app, hooks::runtime_observe)) return "";
  const Result<Nothing> observed = task.call(hooks::runtime_observe, {instance});
  return failed_with(observed, Code::invalid) ? observed.error().reason : "";
}

// Returns the format as ServedHost::env_format has it.
std::string_view published_env_format(const Instance& instance) {
  const EnvFormat format =
      load_env_format(instance.env_format_file).value_or(std::nullopt).value_or(EnvFormat::shell);
  return format != EnvFormat::shell ? name_of(format) : "";
}

}  // namespace

bool lets_app_start(const Record& record, const Instance& instance) {
  return properties(record.state()).app_may_run() || awaits_offline_stop(record, instance);
}

Duration InstanceSupervisor::turn(Task& task, Extent extent) {
  extent_ = extent;
  if (extent == Extent::whole && !expects_change_.exchange(false) && measured_ &&
      !reconciled_until_.passed()) {
    measure(task, *measured_);
  } else {
    reconciled_until_ = Deadline(reconcile_and_report(task));
    services_.routes.note_change(host_);
  }
  const Duration until_idle = extent == Extent::whole && may_sleep_ ? sleep_if_idle(task) : Task::no_deadline;
  report();
  return std::min(
      {reconciled_until_.left(), measured_ ? measured_until_.left() : Task::no_deadline, until_idle});
}

// Reconciles, and puts the outcome into `served_`. Returns the time until it must be called again.
Duration InstanceSupervisor::reconcile_and_report(Task& task) {
  next_turn_ = Task::no_deadline;
  measured_.reset();
  may_sleep_.reset();
  timer_problem_.clear();
  const int64_t acted_on = served_ ? served_->revision : 0;
  Status reconciled = reconcile(task);
  if (!failed_with(reconciled, Code::cancelled)) {
    if (Status finished = restarts_.finish(task, reconciled); reconciled) reconciled = std::move(finished);
  }
  if (reconciled) {
    retries_.reset();
  } else if (!failed_with(reconciled, Code::cancelled)) {
    task.log(Level::warning, text("{}: {}", host_, reconciled.error()));
  }
  if (!reconciled) come_back_in(retries_.next());
  is_dispensable_ = reconciled && is_dispensable_;
  if (!served_) {
    measured_until_ = {};
  } else if (failed_with(reconciled, Code::cancelled)) {
    // A cancelled turn has learnt nothing, so the previous revision and problem still stand.
    served_->revision = acted_on;
  } else if (sleep_.note()) {
    served_->problem = reconciled || is_outage(reconciled.error()) ? "" : reconciled.error().reason;
  } else {
    served_->problem = reconciled || (served_->running && healthy_since()) ? "" : reconciled.error().reason;
    is_refused_ = !reconciled && !served_->running && !is_outage(reconciled.error());
  }
  return next_turn_;
}

// Returns the row, after ending an upgrade that was interrupted.
Result<std::optional<Row>> InstanceSupervisor::settled_row(Task& task) {
  std::optional<Row> row = TRY(task.call(hooks::registry_row, {host_})).row;
  if (!row || !is_upgrade_hold(row->hold)) return row;
  if (!served_) served_ = ServedHost{host_};
  served_->running = false;
  TRY(restarts_.settle_upgrade(task, locate_instance(task.wiring().config(), host_, row->app, row)));
  row->hold.clear();
  return row;
}

// Returns the record as the store has it. For an app that sleeps, the agent's view stands in while it is
// current. A wake also goes by a view that is out of date if the store does not answer, as the app would be
// running had it not slept. The view is only trusted to say that the instance stays here as it is.
Result<std::optional<Record>> InstanceSupervisor::record_to_follow(Task& task,
                                                                   const std::optional<Row>& row) const {
  if (!row || extent_ == Extent::start_only || sleep_.is_evicted()) return read_record(task, host_);
  const Instance instance = locate_instance(task.wiring().config(), host_, row->app, row);
  if (!instance.app.sleep) return read_record(task, host_);
  const RecordView& view = services_.records;
  const bool is_current = view.is_current(host_);
  std::optional<Record> seen = view.find(host_);
  if (seen &&
      (!is_at_rest(*seen) || seen->eviction || seen->holder != services_.box.name ||
       seen->wish != Wish::running || !matching_marker(instance, seen->incarnation, seen->generation)))
    seen.reset();
  const bool may_be_old = extent_ == Extent::wake;
  if (seen && (is_current || (may_be_old && view.is_store_out_of_reach()))) return seen;
  if (!sleep_.note()) return read_record(task, host_);
  Task brief(task, wake_store_patience);
  Result<std::optional<Record>> read = read_record(brief, host_);
  if (read || failed_with(read, Code::corrupt) || !task.check_not_cancelled()) return read;
  if (seen && may_be_old) return seen;
  return caused_by(waiting(Code::unavailable, "the store does not answer"), read.error().str());
}

// Compares the row with the record, and supervises or retires the instance accordingly.
Status InstanceSupervisor::reconcile(Task& task) {
  is_dispensable_ = false;
  const std::optional<Row> row = TRY(settled_row(task));
  TRY(sleep_.load(row));
  const bool is_held = row && !row->hold.empty();
  if (!row || is_held) stop_supervising();
  if (is_held && !is_placement_hold(row->hold)) return supervise_held(task, *row);
  if (row && !is_held && !served_) served_ = ServedHost{host_};

  const Result<std::optional<Record>> read = record_to_follow(task, row);
  if (!read) return served_ ? supervise_without_store(task, *row, read.error()) : Failure(read.error());
  const std::optional<Record>& record = *read;
  if (record) unchecked_until_.reset();
  if (record && row) services_.monitor.note_record(*record);
  const bool is_placed_here = record && record->wish != Wish::deleted && record->holder == services_.box.name;
  if (is_placed_here && (!row || (row->incarnation == record->incarnation && row->hold != retirement_hold))) {
    return supervise(task, *record, row);
  }
  is_dispensable_ = !row;
  if (!row) return {};
  // Only a record can take an instance away. If the store has lost the record, the instance stays.
  if (!record && !is_held) {
    return supervise_without_store(task, *row,
                                   failure(Code::corrupt, "the store has no record of it").value());
  }
  if (is_moving_from(services_.box.name, record, *row)) return {};
  stop_supervising();
  const Status retired = retire_instance(task, task.wiring().config(), services_.disk_id, *row);
  // The fleet entry then tells `instance delete` why the instance is still here.
  if (!retired && record && record->wish == Wish::deleted)
    served_ = ServedHost{.host = host_, .revision = record->revision};
  TRY(retired);
  if (row->hold != adoption_hold)
    task.log(Level::info,
             text("{}: the record no longer places it here, so it was stopped and parked", host_));
  come_back_in(0ms);
  return {};
}

void InstanceSupervisor::stop_supervising() {
  served_.reset();
  services_.monitor.unwatch(host_);
}

void InstanceSupervisor::note_move_is_blocked(Task& task, const Error& error, Duration spent) {
  if (error.code == Code::cancelled) return;
  const Config& config = task.wiring().config();
  const std::optional<Row> row = task.call(hooks::registry_row, {host_}).value_or(MaybeRow()).row;
  if (!row || row->hold.empty() || is_placement_hold(row->hold)) return;
  const Instance instance = locate_instance(config, host_, row->app, row);
  // A target that has not started the app cannot tell whether the source still serves.
  if (!is_meant_to_run(*row, instance) ||
      task.call(hooks::runtime_status, {instance}).value_or(RunState()).running)
    return;
  {
    const Lock lock(blocked_mutex_);
    if (!blocked_until_) blocked_until_.emplace(config.moves.deadlines.outage - spent);
    if (!blocked_until_->passed()) return;
  }
  const std::string subject =
      text("the app is down on box {}, where its move cannot go on: {}", services_.box.name, error.reason);
  services_.paging.raise_local(
      {host_,
       "",
       {.rule = move_blocked_rule, .subject = subject, .command = text("rehome move status {}", host_)}});
}

void InstanceSupervisor::note_move_goes_on() {
  services_.paging.raise({host_, "", {.rule = move_blocked_rule, .ended = true}});
  const Lock lock(blocked_mutex_);
  blocked_until_.reset();
}

// A move holds the row. In `probing`, the move starts and checks the app itself, but the app serves, so its
// timers must fire.
Status InstanceSupervisor::supervise_held(Task& task, const Row& row) {
  // The roles get no turn before the agent has joined the fleet.
  if (!services_.heartbeat.has_joined()) {
    note_move_is_blocked(
        task, waiting(Code::unavailable, "the store has not answered since the agent started").value(), 0ms);
    come_back_in(1s);
    return {};
  }
  if (extent_ != Extent::whole || !row.next_due) return {};
  const Instance instance = locate_instance(task.wiring().config(), host_, row.app, row);
  if (const RunState state = TRY(task.call(hooks::runtime_status, {instance}));
      !state.running || state.fenced)
    return {};
  const std::optional<Record> record = TRY(read_record(task, host_));
  if (!record || record->state() != State::probing || record->move->id.str() != row.hold) return {};
  return fire_timers(task, instance, row.hold);
}

Status InstanceSupervisor::supervise(Task& task, const Record& record, const std::optional<Row>& found) {
  // During a move the roles create the row, so that a target's row is held from the start.
  if (!found && record.move) return {};
  TRY(release_any_hold(task, host_, found));
  if (!served_) served_ = ServedHost{host_};
  const Instance instance = locate_instance(task.wiring().config(), host_, record.app, found);
  if (found && record.eviction) sleep_.take_as_evicted(record);
  if (found && sleep_.note()) return supervise_sleeper(task, record, *found, instance);
  if (served_->revision != record.revision) services_.heartbeat.set_routine(host_, false);
  Status supervised = supervise_awake(task, record, found, instance);
  if (restarts_.is_due(record) && record.restart->order && extent_ == Extent::whole)
    follow_sleep_order(task, record, instance);
  return sleep_.note() ? Status() : supervised;
}

Status InstanceSupervisor::supervise_awake(Task& task, const Record& record, const std::optional<Row>& found,
                                           Instance instance) {
  if (restarts_.is_due(record) && !record.restart->order) TRY(restarts_.begin(task, record, instance));
  watch_as_wished(services_.monitor, record, instance);
  served_->env_format = published_env_format(instance);
  const bool running = TRY(is_running(task, instance));
  const Status one_place = found ? check_data_in_one_place(task.wiring().config(), *found) : Status();
  if (!found || (!running && instance.app.is_known())) {
    const EnsureRowRequest wanted{host_, record.app, record.incarnation, instance.app.ports, instance.dir};
    instance.port = TRY(task.call(hooks::registry_ensure_row, wanted)).port;
  }
  served_->revision = record.revision;
  TRY(update_marker_after_relocation(task, record, instance));
  if (running || record.wish == Wish::stopped) resolve_start_check_page();

  if (record.wish == Wish::stopped) {
    TRY(stop(task, instance));
  } else if (!running && lets_app_start(record, instance)) {
    TRY(one_place);
    TRY(start_checked(task, record, instance));
  } else if (running && !record.move) {
    TRY(check_start_late(task, record, instance));
  }
  if (served_->running) TRY(serve_running_app(task, instance));
  measure_if_settled(task, instance);
  TRY(render_settings(task, record, instance));
  if (!is_at_rest(record)) may_sleep_.reset();
  if (!record.move) TRY(keep_private(services_.disk, instance, served_->running));
  if (found && extent_ == Extent::whole && !record.move) TRY(note_standby_history(task, *found, instance));
  return record.wish == Wish::stopped ? Status() : one_place;
}

Status InstanceSupervisor::render_settings(Task& task, const Record& record, const Instance& instance) {
  if (rendered_revision_ == record.revision || !TRY(is_present(instance.marker_file))) return {};
  TRY(task.call_if_wired(hooks::settings_render, {host_, record.incarnation, instance.config_file}));
  rendered_revision_ = record.revision;
  return {};
}

// A serving app is never stopped because the store is unavailable. One that is down is started only if the
// store is out of reach, not corrupt, and the local start check allows it. A fence still prevents the start.
Status InstanceSupervisor::supervise_without_store(Task& task, const Row& row, const Error& outage) {
  const Instance instance = locate_instance(task.wiring().config(), host_, row.app, row);
  if (sleep_.note()) return supervise_sleeper_without_store(task, row, instance, outage);
  const bool should_run = is_meant_to_run(row, instance);
  if (should_run) services_.monitor.watch(instance);
  if (!TRY(is_running(task, instance)) && should_run) TRY(restart_without_store(task, row, instance, outage));
  if (served_->running) {
    services_.monitor.watch(instance);
    TRY(is_running(task, instance));
    resolve_start_check_page();
    TRY(serve_running_app(task, instance));
  }
  return Failure(outage);
}

Status InstanceSupervisor::restart_without_store(Task& task, const Row& row, const Instance& instance,
                                                 const Error& outage) {
  if (outage.code == Code::cancelled) return {};
  const Result<Marker> allowed = check_local_start(task.wiring().config(), row, instance);
  if (allowed && outage.code != Code::corrupt) return launch(task, instance, nullptr);
  // Wait before paging, since after a boot the network may come up a moment after the agent.
  if (!unchecked_until_) unchecked_until_.emplace(task.wiring().config().moves.deadlines.outage);
  if (unchecked_until_->passed()) {
    const std::string subject =
        text("the app is down on box {}, as the start check cannot be made: {}{}", services_.box.name,
             outage.reason, allowed ? "" : "; " + allowed.error().reason);
    services_.paging.raise_local({host_, "", {start_check_rule, subject}});
  }
  return {};
}

Result<bool> InstanceSupervisor::is_running(Task& task, const Instance& instance) {
  served_->running = TRY(services_.monitor.refresh(task, instance));
  return served_->running;
}

Status InstanceSupervisor::stop(Task& task, const Instance& instance) {
  if (const std::optional<Marker> marker = TRY(load_document<Marker>(instance.marker_file))) {
    TRY(note_start_check(task, instance, *marker, ""));
  }
  // Each stop also ends the commands of `instance exec`, which may have begun since the last one.
  if (served_->running || stopped_revision_ != served_->revision)
    TRY(task.call(hooks::runtime_stop, {instance}));
  stopped_revision_ = served_->revision;
  if (served_->running) task.log(Level::info, text("{}: stopped", host_));
  served_->running = false;
  return LeaseSlot(task, services_.box, host_).give_up(services_.disk_id);
}

Status InstanceSupervisor::clear_for_start(Task& task, const Record& record, const Instance& instance) {
  Result<Marker> marker = matching_marker(instance, record.incarnation, record.generation);
  if (!marker && marker.error().outcome == Outcome::fail) {
    marker.error().reason =
        text("the start check refuses to start it on box {}: {}", services_.box.name, marker.error().reason);
    services_.paging.raise_local(start_check_alert(record, marker.error().reason));
  }
  TRY(marker);
  resolve_start_check_page();
  // A sleeping instance keeps its lease and its settings file, and any change to either changes the record.
  const bool has_settings = !task.is_wired(hooks::settings_render) || TRY(is_present(instance.config_file));
  if (is_waking_ && cleared_revision_ == record.revision && has_settings) {
    rendered_revision_ = record.revision;
    return note_start_check(task, instance, *marker, TRY(boot_id()));
  }
  Task bounded(task, is_waking_ || sleep_.note() ? 2 * wake_store_patience : Task::no_deadline);
  Status cleared =
      bounded.call_if_wired(hooks::settings_render, {host_, record.incarnation, instance.config_file});
  if (cleared) rendered_revision_ = record.revision;
  if (cleared) cleared = prepare_start(bounded, services_.box, services_.disk_id, instance, *marker);
  if (failed_with(cleared, Code::cancelled) && task.check_not_cancelled())
    return waiting(Code::unavailable, "the store does not answer");
  return cleared;
}

Status InstanceSupervisor::start_checked(Task& task, const Record& record, const Instance& instance) {
  const Status cleared = clear_for_start(task, record, instance);
  // The monitor would step in for any other start. A wake is over before that.
  if (!cleared && is_waking_ && is_outage(cleared.error())) {
    const std::optional<Row> row = TRY(task.call(hooks::registry_row, {host_})).row;
    if (row && check_local_start(task.wiring().config(), *row, instance))
      return launch(task, instance, nullptr);
  }
  TRY(cleared);
  return launch(task, instance, &record);
}

// Makes the start check for an app that already runs, so that it may be restarted during a later store
// outage. Its service manager may have started it, at boot or before it was adopted, or this agent may have,
// without the store.
Status InstanceSupervisor::check_start_late(Task& task, const Record& record,
                                            const Instance& instance) const {
  const Result<Marker> found = matching_marker(instance, record.incarnation, record.generation);
  if (!found && instance.app.runtime.empty()) return {};
  const Marker marker = TRY(found);
  if (marker.checked_in_boot == TRY(boot_id())) return {};
  return prepare_start(task, services_.box, services_.disk_id, instance, marker);
}

void InstanceSupervisor::resolve_start_check_page() {
  services_.paging.raise({host_, "", {.rule = start_check_rule, .ended = true}});
}

Status InstanceSupervisor::launch(Task& task, Instance instance, const Record* record) {
  if (!instance.app.is_known())
    return failure(Code::invalid, "this box no longer knows app {}", instance.app.name);
  if (const Duration wait = services_.monitor.time_to_start(host_); wait > 0ms) {
    come_back_in(wait);
    return {};
  }
  if (record == nullptr) {
    instance = TRY(with_last_program(task, instance));
  } else {
    instance = TRY(is_waking_ ? with_program_to_wake(task, *record, instance)
                              : with_program(task, *record, instance));
  }
  TRY(services_.monitor.launch(task, instance));
  served_->running = true;
  sleep_.note_activity();
  return {};
}

void InstanceSupervisor::check_use_of_data(Task& task, const Instance& instance) {
  const std::string reason = observe(task, instance);
  const InstanceAlert alert{host_, "", {.rule = "wrong-data", .subject = reason, .ended = reason.empty()}};
  if (reason.empty()) return services_.paging.raise(alert);
  services_.paging.raise_local(alert);
}

// Fires the timers of a healthy app. If it is not yet healthy, the monitor prompts another turn when it is.
Status InstanceSupervisor::serve_running_app(Task& task, const Instance& instance) {
  if (is_waking_)
    return sleep_.sync_removal().and_then([&] { return services_.monitor.await_health(task, instance); });
  if (extent_ != Extent::whole) {
    // The result is not needed here, because the monitor reports an unhealthy app.
    static_cast<void>(services_.monitor.await_health(task, instance));
    return task.check_not_cancelled();
  }
  check_use_of_data(task, instance);
  if (!healthy_since()) return {};
  std::optional<Marker> marker = load_document<Marker>(instance.marker_file).value_or(std::nullopt);
  if (marker && !std::exchange(marker->awaited_databases, {}).empty()) TRY(save_marker(instance, *marker));
  sleep_.note_healthy();
  if (can_sleep(task, instance.app)) may_sleep_ = instance;
  return fire_timers(task, instance, "");
}

Status InstanceSupervisor::fire_timers(Task& task, const Instance& instance, const std::string& hold) {
  const FiredTimers fired = TRY(fire_due_timers(task, instance, hold));
  if (fired.any) sleep_.note_activity();
  come_back_in(fired.time_to_next);
  timer_problem_ = fired.unschedulable ? "" : fired.unschedulable.error().reason;
  return fired.unschedulable;
}

// A starting app may still be creating its files, so it is measured once it is healthy.
void InstanceSupervisor::measure_if_settled(Task& task, const Instance& instance) {
  if (!served_->running || healthy_since()) measure(task, instance);
  if (served_->running && healthy_since()) measured_ = instance;
}

// Measures the instance's size for the fleet entry, which the start gate compares with a target's free space.
void InstanceSupervisor::measure(Task& task, const Instance& instance) {
  if (extent_ == Extent::whole && measured_until_.passed()) {
    const Result<Survey> survey = task.call(hooks::archive_survey, {instance.dir, instance.app.selection});
    if (survey) served_->bytes = survey->bytes;
    if (!failed_with(survey, Code::cancelled))
      measured_until_ = Deadline(measuring_interval(task.wiring().config()));
  }
}

}  // namespace rehome
