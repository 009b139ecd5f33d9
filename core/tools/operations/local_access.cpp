#include "core/tools/operations/local_access.h"

#include <unistd.h>

#include <thread>

#include "core/agent/app_checks.h"
#include "core/agent/data_dir_lock.h"
#include "core/agent/local_start.h"
#include "core/config/setting.h"
#include "core/protocol/locate.h"
#include "core/protocol/records.h"
#include "core/tools/operations/restart.h"
#include "sdk/internal/box/instance_user.h"
#include "sdk/internal/box/sleep_note.h"
#include "sdk/internal/box/start_check.h"
#include "sdk/internal/store/fleet_entries.h"

namespace rehome {
namespace {

// How long an instance that this box has waits for the store's word.
constexpr Duration record_patience = 2s;

Refusable<std::optional<Row>> row_of(Task& task, const HostName& host) {
  return TRY(locally(task.call(hooks::registry_row, {host}))).row;
}

Refusable<Row> required_row(Task& task, const HostName& host) {
  if (std::optional<Row> row = TRY(row_of(task, host))) return *row;
  return refuse(RefusalCode::wrong_box, "this box does not have {} now; see `rehome instance show {}`", host,
                host);
}

// Returns the record if it names this box, and nothing if this box has a row and the store cannot tell.
Refusable<std::optional<Record>> record_if_held(Task& task, const HostName& host) {
  std::optional<Record> record;
  if (TRY(row_of(task, host))) {
    Task brief(task, record_patience);
    record = read_record(brief, host).value_or(std::nullopt);
    if (!record) return std::nullopt;
    TRY(existing(record, host));
  } else {
    record = TRY(read_instance(task, host));
  }
  if (record->holder == task.wiring().config().box.name) return record;
  return refuse(RefusalCode::wrong_box, "{} is on box {}; give this command there", host, record->holder);
}

// Fails unless this box's data is the instance's newest, so that what the command writes is kept.
Status check_data_is_current(Task& task, const std::optional<Record>& record, const Row& row,
                             const Instance& instance) {
  const Config& config = task.wiring().config();
  TRY(check_data_in_one_place(config, row));
  if (record) {
    TRY(matching_marker(instance, record->incarnation, record->generation));
    return {};
  }
  const std::optional<Marker> found = TRY(load_document<Marker>(instance.marker_file));
  const Marker marker = TRY(matching_marker(instance, row.incarnation, found ? found->generation : 0));
  if (marker.checked_in_boot == TRY(boot_id())) return {};
  const std::string doubt = TRY(why_may_be_elsewhere(config, row, marker));
  return doubt.empty() ? Status() : failure(Code::forbidden, "its record cannot be read, and {}", doubt);
}

// For each new revision of a stopped instance's record the agent stops it again, which would end a command
// that has begun by then, as just after `instance create --stopped`. An agent that does not answer is no
// reason to refuse.
void await_agents_stop(Task& task, const Record& record) {
  constexpr Duration patience = 10s;
  for (Task bounded(task, patience); bounded.check_not_cancelled(); std::this_thread::sleep_for(25ms)) {
    const std::optional<FleetEntry> entry = read_fleet_entry(bounded, record.holder).value_or(std::nullopt);
    if (!entry || entry->signed_off || !entry->is_fresh(task.now(), task.wiring().config().box.silent_after))
      return;
    const ServedHost* served = entry->served(record.host);
    if (served != nullptr && served->revision >= record.revision) return;
  }
}

// Returns the outcome of the restart or order that the record has.
Refusable<Restart> await_order(Task& task, const Disk& disk, const Record& record) {
  for (Duration pause = 5ms; has_running_agent(disk); pause = std::min(2 * pause, 200ms)) {
    if (const std::optional<Restart> ended = TRY(outcome_of_restart(task, record))) return *ended;
    std::this_thread::sleep_for(pause);
  }
  return refuse(RefusalCode::box_silent, "this box's agent is not running");
}

// A wake restores evicted data, and resumes the standby copies. The command may be what mends an app that
// cannot wake, so a failure is only logged.
void wake_for_command(Task& task, const Disk& disk, const Record& record, const std::string& requested_by) {
  if (record.wish != Wish::running || record.move || !has_running_agent(disk)) return;
  if (record.is_restarting()) static_cast<void>(await_order(task, disk, record));
  if (!record.eviction && !is_present(sleep_note_file(disk, record.host)).value_or(true)) return;
  const Refusable<Restart> woken =
      request_restart(task, record.host, {.requested_by = requested_by, .order = SleepOrder::wake})
          .and_then([&](const Record& requested) { return await_order(task, disk, requested); });
  if (woken && woken->outcome == RestartOutcome::done) return;
  task.log(Level::warning,
           text("{} has not woken: {}", record.host, woken ? woken->reason : woken.error().error));
}

// For a command that runs while the instance sleeps. Its standby copy is then due again, and it cannot be
// evicted before that is made. Requires the host's lock. Returns whether the instance sleeps.
Result<bool> mark_copy_as_due(Task& task, const Disk& disk, const Row& row) {
  std::optional<SleepNote> note = TRY(load_sleep_note(disk, row.host, row.incarnation));
  if (!note || note->phase == SleepPhase::drowsy) return false;
  if (note->phase == SleepPhase::evicted) {
    return failure(Code::forbidden,
                   "its data is evicted to the store; `rehome instance start {}` restores it", row.host);
  }
  note->phase = SleepPhase::stopped;
  note->since = task.now();
  TRY(save_sleep_note(disk, row.host, *note));
  return true;
}

Result<ProcessId> this_process() {
  constexpr size_t start_time_field = 20;  // Counted from the end of the program's name.
  const std::string stat = TRY(read_file("/proc/self/stat"));
  const auto fields = split(std::string_view(stat).substr(stat.rfind(')') + 1), ' ');
  const std::optional<int64_t> started =
      fields.size() > start_time_field ? config::whole_number(fields[start_time_field]) : std::nullopt;
  if (!started) return failure(Code::corrupt, "/proc/self/stat has no start time");
  return ProcessId{::getpid(), *started};
}

}  // namespace

Refusable<Instance> find_held_instance(Task& task, const HostName& host) {
  TRY(record_if_held(task, host));
  const Row row = TRY(required_row(task, host));
  return locate_instance(task.wiring().config(), host, row.app, row);
}

Refusable<ExecProgram> prepare_exec(Task& task, const HostName& host, std::vector<std::string> command,
                                    std::string terminal, const std::string& requested_by) {
  const Config& config = task.wiring().config();
  const Disk disk(config.box.data_dir);
  // The store is asked first, so that a slow one cannot keep a move from the lock.
  const std::optional<Record> record = TRY(record_if_held(task, host));
  if (record && record->is_restarting() && !record->restart->order)
    return refuse(RefusalCode::wrong_state, "{} is being restarted or upgraded; try again afterwards", host);
  if (record && record->move && !properties(record->state()).is_before_stop())
    return refuse(RefusalCode::move_in_flight, "{} is in move {}; finish or abort that first", host,
                  record->move->id);
  if (record && record->wish == Wish::stopped) await_agents_stop(task, *record);
  if (record) wake_for_command(task, disk, *record, requested_by);

  std::optional<FileLock> lock = TRY(locally(disk.lock_host(host)));
  const Row row = TRY(required_row(task, host));
  if (!row.hold.empty())
    return refuse(RefusalCode::wrong_state, "{} is held by {}; try again when that has ended", host,
                  row.hold);
  Instance instance = locate_instance(config, host, row.app, row);
  if (!instance.app.is_known())
    return refuse(RefusalCode::app_unknown, "this box no longer knows app {}; declare it again", row.app);
  if (!is_provided_for(task, instance.app, hooks::runtime_exec)) {
    return refuse(RefusalCode::not_armed,
                  "the runtime of app {} does not provide runtime.exec, so a move could not end the command",
                  row.app);
  }
  const Result<bool> is_asleep = mark_copy_as_due(task, disk, row);
  if (const Status current =
          is_asleep ? check_data_is_current(task, record, row, instance) : Failure(is_asleep.error());
      !current)
    return refuse(RefusalCode::may_not_start, "nothing may run in {} on this box: {}", host, current.error());
  TRY(locally(claim_own_user(disk, row.incarnation, instance)));
  // An app that has never run has no last program, and a command rarely needs it.
  instance = with_last_program(task, instance).value_or(instance);

  Result<ExecProgram> program = task.call(
      hooks::runtime_exec, {instance, std::move(command), TRY(locally(this_process())), std::move(terminal)});
  if (failed_with(program, Code::forbidden)) return refuse(RefusalCode::wrong_state, "{}", program.error());
  lock.reset();
  // This makes the agent read the note. Otherwise it does so at the next wake, or when it starts.
  if (Task brief(task, record_patience); *is_asleep && record) static_cast<void>(touch_record(brief, host));
  return locally(std::move(program));
}

}  // namespace rehome
