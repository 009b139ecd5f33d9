#include "core/agent/sleep_runner.h"

#include <unistd.h>

#include "core/agent/local_start.h"
#include "core/notify/rules.h"
#include "sdk/cpp/hooks/data.h"
#include "sdk/cpp/hooks/sleep.h"
#include "sdk/internal/box/start_check.h"

namespace rehome {
namespace {

constexpr Duration measuring_patience = 200ms;
constexpr Duration first_wake_backoff = 1s;
constexpr Duration longest_wake_backoff = 1min;
// When something other than a request keeps the instance awake, it is looked at again this often at most.
constexpr Duration busy_recheck_interval = 10s;

bool has_copy_to_make(const SleepNote& note) {
  return note.phase == SleepPhase::stopped ||
         (note.phase == SleepPhase::evicted && !note.is_eviction_complete);
}

Status check_may_stop(Task& task, const Row& row, const Instance& instance) {
  if (!row.hold.empty()) return waiting(Code::conflict, "{} holds it", row.hold);
  if (TRY(task.call(hooks::runtime_status, {instance})).has_commands)
    return waiting(Code::conflict, "a command of `rehome instance exec` is running");
  return {};
}

}  // namespace

Status SleepRunner::load(const std::optional<Row>& row) {
  const Path file = sleep_note_file(services_.disk, host_);
  const bool is_present_here = TRY(is_present(file));
  Result<std::optional<SleepNote>> read =
      row && is_present_here ? load_sleep_note(services_.disk, host_, row->incarnation) : std::nullopt;
  // An unreadable note may have said that the data is gone. The record tells at the next wake.
  if (failed_with(read, Code::corrupt)) read = SleepNote{row.value().incarnation, 0, SleepPhase::evicted};
  note_ = TRY(std::move(read));
  if (note_) return {};
  if (is_present_here) TRY(remove_durably(file));
  if (!row || services_.sleepers.contains(host_)) unlist();
  return {};
}

void SleepRunner::take_as_evicted(const Record& record) {
  if (!is_evicted()) note_ = SleepNote{record.incarnation, record.generation, SleepPhase::evicted};
}

void SleepRunner::unlist() {
  if (!services_.sleepers.remove(host_)) return;
  services_.paging.raise({host_, "", {.rule = wake_failed_rule, .ended = true}});
  services_.routes.note_change(host_);
  services_.sleepers.announce(host_);
}

Status SleepRunner::forget() {
  // The instance slept before its move, so the start on trial is no reason to stay awake.
  if (note_ && note_->phase == SleepPhase::drowsy) since_activity_.reset();
  if (!is_evicted()) TRY(remove_durably(sleep_note_file(services_.disk, host_)));
  note_.reset();
  unlist();
  return {};
}

Status SleepRunner::remove_note() {
  const Path file = sleep_note_file(services_.disk, host_);
  if (::unlink(file.c_str()) != 0 && errno != ENOENT) return os_error(errno, "cannot remove", file.native());
  note_.reset();
  return {};
}

Status SleepRunner::sync_removal() const {
  const Path folder = sleep_notes(services_.disk);
  return TRY(is_present(folder)) ? sync_directory(folder) : Status();
}

Result<Duration> SleepRunner::sleep_if_idle(const Task& turn, const Instance& instance,
                                            const ServedHost& served, bool is_ordered) {
  const Duration after = instance.app.sleep.value().after;
  if (!is_ordered && since_activity_ && since_activity_->elapsed() < after)
    return after - since_activity_->elapsed();
  // Once requests are held, a cancellation must not leave the work half done.
  Task task(turn.wiring());
  const std::optional<Row> row = TRY(task.call(hooks::registry_row, {host_})).row;
  if (!row) return Task::no_deadline;
  const Status may_stop = check_may_stop(task, *row, instance);
  if (is_ordered) TRY(may_stop);
  const bool has_timer_due = row->next_due && *row->next_due <= task.now();
  if (!may_stop || (has_timer_due && !is_ordered)) return std::min(after, busy_recheck_interval);

  const DozeAnswer answer = TRY(services_.routes.doze(task, instance.app.name, {host_, after, is_ordered}));
  if (!answer.is_holding && is_ordered) return waiting(Code::conflict, "its requests have not ended");
  if (!answer.is_holding) return std::clamp<Duration>(answer.retry_in, 1ms, after);
  const Status asleep = fall_asleep(task, *row, instance, served);
  if (!asleep && !note_) unlist();
  TRY(asleep);
  return Task::no_deadline;
}

// The router is holding the instance's requests. The note comes first, so that an app is not stopped on a
// disk that has no room to say so.
Status SleepRunner::fall_asleep(Task& task, const Row& row, const Instance& instance,
                                const ServedHost& served) {
  const Marker marker = TRY(load_document<Marker>(instance.marker_file)).value_or(Marker());
  TRY(save(
      task, row,
      {row.incarnation, marker.generation, SleepPhase::drowsy, task.now(), served.revision, served.bytes}));
  services_.heartbeat.set_routine(host_, true);
  services_.monitor.unwatch(host_);
  TRY(stay_asleep(task, row, instance, std::nullopt));
  task.log(Level::info, text("{}: asleep", host_));
  return {};
}

Status SleepRunner::save(Task& task, const Row& row, SleepNote note) {
  TRY(save_sleep_note(services_.disk, host_, note));
  note_ = std::move(note);
  services_.sleepers.set(host_, row.app, *note_);
  if (has_copy_to_make(*note_)) services_.sleepers.announce(host_);
  if (note_->phase == SleepPhase::drowsy) return task.fault_point("sleep.drowsy");
  return task.fault_point(note_->phase == SleepPhase::stopped ? "sleep.stopped" : "sleep.settled");
}

Status SleepRunner::stay_asleep(Task& task, const Row& row, const Instance& instance,
                                std::optional<int64_t> revision) {
  SleepNote next = note_.value();
  services_.sleepers.set(host_, row.app, next);
  services_.monitor.forget_record(host_);
  if (next.phase == SleepPhase::drowsy) {
    TRY(task.call(hooks::runtime_stop, {instance}));
    // A request may be waiting for the stop to end, so a large directory keeps the size that it had.
    Task brief(task, measuring_patience);
    if (const Result<Survey> survey =
            brief.call(hooks::archive_survey, {instance.dir, instance.app.selection}))
      next.bytes = survey->bytes;
  }
  const bool has_changed = revision.value_or(next.revision) != next.revision;
  next.revision = revision.value_or(next.revision);
  const std::string config = standby_config_of(instance.app);
  if (!is_evicted() && (next.phase != SleepPhase::settled || has_changed || next.copied_config != config)) {
    const bool needs_copy = TRY(keeps_standby(task.wiring().config(), row));
    next.phase = needs_copy ? SleepPhase::stopped : SleepPhase::settled;
  }
  if (is_evicted() && (has_changed || next.copied_config != config)) next.is_eviction_complete = false;
  next.copied_config = config;
  if (encode(next) != encode(*note_)) return save(task, row, std::move(next));
  if (has_copy_to_make(next)) services_.sleepers.announce(host_);
  return {};
}

bool SleepRunner::may_wait_for_port(const Instance& instance) {
  bool may_wait = false;
  services_.sleepers.change(host_, [&](Sleeper& sleeper) {
    if (!sleeper.port_patience) sleeper.port_patience.emplace(instance.app.health.timeout);
    may_wait = !sleeper.port_patience->passed();
    if (!may_wait) sleeper.port_patience.reset();
  });
  return may_wait;
}

void SleepRunner::begin_wake(const Instance& instance) {
  before_wake_ = note_;
  services_.heartbeat.set_routine(host_, true);
  services_.sleepers.set(host_, instance.app.name, note_.value());
  services_.sleepers.change(host_, [](Sleeper& sleeper) { sleeper.is_waking = true; });
}

// The app may have written before it failed, so its standby copy is due again.
Status SleepRunner::sleep_again(Task& task, const Instance& instance, const std::string& failure) {
  const std::optional<Row> row = TRY(task.call(hooks::registry_row, {host_})).row;
  if (!row || !row->hold.empty()) return waiting(Code::conflict, "an upgrade holds it");
  std::optional<SleepNote> kept = load_sleep_note(services_.disk, host_, row->incarnation).value_or(note_);
  if (!kept && is_evicted()) kept = note_;
  SleepNote next = kept.value_or(before_wake_.value());
  if (!kept)
    next = {next.incarnation, next.generation, SleepPhase::drowsy, task.now(), next.revision, next.bytes};
  next.failure = failure;
  TRY(save(task, *row, std::move(next)));
  services_.monitor.unwatch(host_);
  return stay_asleep(task, *row, instance, std::nullopt);
}

void SleepRunner::back_off(const std::string& failure, bool is_running) {
  services_.sleepers.change(host_, [&](Sleeper& sleeper) {
    sleeper.retry_delay = std::clamp(2 * sleeper.retry_delay, first_wake_backoff, longest_wake_backoff);
    sleeper.retry_at = Time::now() + sleeper.retry_delay;
    sleeper.is_waking = false;
    sleeper.is_awake = is_running;
  });
  services_.paging.raise_local({host_,
                                "",
                                {.rule = wake_failed_rule,
                                 .subject = text("on box {}, {}", services_.box.name, failure),
                                 .command = text("rehome instance wake {}", host_)}});
}

void SleepRunner::end_wake(const Task& turn, const Instance& instance, const Status& woken) {
  note_activity();
  if (woken) return unlist();
  // A restore is also cancelled if it loses the race against a move.
  if (!turn.check_not_cancelled() || (is_evicted() && failed_with(woken, Code::cancelled))) {
    services_.sleepers.change(host_, [](Sleeper& sleeper) { sleeper.is_waking = false; });
    return;
  }
  Task task(turn.wiring());
  const std::string failure = "its wake has failed: " + woken.error().reason;
  // An app that is slow to become healthy is left running, since it may be migrating its data.
  if (!task.call(hooks::runtime_status, {instance}).value_or(RunState()).running) {
    if (const Status asleep = sleep_again(task, instance, failure); !asleep)
      task.log(Level::warning, text("{}: it cannot be put back to sleep: {}", host_, asleep.error()));
  }
  back_off(failure, !note_);
  services_.routes.set_starting(host_, false);
  services_.sleepers.announce(host_);
}

void SleepRunner::note_healthy() {
  if (!note_) unlist();
}

}  // namespace rehome
