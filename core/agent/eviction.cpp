// Three things say how far an eviction has come. They are written in this order, and cleared in the order 3,
// 2, 1:
//
//   1. The note's phase `evicted`: the record may cite a copy, now or once a late write lands. Another box
//   may
//      then take the instance over, so the app does not start here before a write of the record has ruled
//      that out.
//   2. Record::eviction: the verified copy is the instance's data.
//   3. Marker::eviction: the local directory may be gone, and whatever is at its path is not trusted.
//
// An eviction that is interrupted while the directory is still in place is undone, and begins again later.
#include "core/agent/eviction.h"

#include "core/agent/agent_services.h"
#include "core/host/arming.h"
#include "core/protocol/fleet.h"
#include "core/protocol/locate.h"
#include "core/protocol/records.h"
#include "sdk/cpp/hooks/eviction.h"
#include "sdk/cpp/hooks/settings.h"
#include "sdk/internal/box/instance_dir.h"
#include "sdk/internal/box/sleep_note.h"
#include "sdk/internal/box/start_check.h"

namespace rehome {
namespace {

// The record is written under the host's lock, which a store that hangs must not keep taken.
constexpr Duration eviction_write_timeout = 10s;
constexpr Duration longest_eviction_backoff = 6h;

Failure eviction_overtaken() {
  return waiting(Code::cancelled, "the work was interrupted, and will be taken up again");
}

bool is_same_stay(const Record& now, const Record& before) {
  return now.incarnation == before.incarnation && now.generation == before.generation &&
         now.holder == before.holder && now.wish != Wish::deleted;
}

bool is_left_alone(const Record& record) {
  return record.wish == Wish::running && !record.move && !record.staging && !record.is_restarting();
}

// Sets or clears the record's eviction, unless `allows` objects to the stored record. It writes even if
// nothing changes, so that no earlier write with an unknown outcome can land afterwards.
Result<Record> write_eviction(Task& task, const Record& seen, const std::optional<Eviction>& eviction,
                              const std::function<bool(const Record&)>& allows) {
  Task bounded(task, eviction_write_timeout);
  const auto changed = [&](std::optional<Record> present) -> Refusable<std::optional<Record>> {
    if (!present || !is_same_stay(*present, seen) || !allows(*present))
      return refuse(RefusalCode::wrong_state, "its record has changed meanwhile");
    present->eviction = eviction;
    return present;
  };
  Refusable<Record> written = change_record(bounded, seen.host, changed);
  if (written) return std::move(*written);
  TRY(task.check_not_cancelled());
  if (written.error().code == RefusalCode::wrong_state) return eviction_overtaken();
  return caused_by(waiting(Code::unavailable, "its record cannot be written"), written.error().error);
}

// Calls a hook on whose answer data is deleted or started on, and which no stub may therefore have a part in.
template <class Args, class Answer>
Result<Answer> call_unstubbed(Task& task, const Hook<Args, Answer>& hook,
                              const std::type_identity_t<Args>& args) {
  const int stubs_before = task.stubbed_answers();
  Result<Answer> answer = task.call(hook, args);
  if (task.stubbed_answers() == stubs_before) return answer;
  return failure(Code::forbidden, "{} rests on a stub", hook.name);
}

// Returns the copy that the instance's data must come from, or nothing if the directory has never been given
// up.
Result<std::optional<Eviction>> copy_to_restore(const Record& record, const Instance& instance,
                                                const std::optional<Marker>& marker) {
  if (!marker || marker->incarnation != record.incarnation) {
    if (!record.eviction) return std::nullopt;
    return failure(Code::forbidden,
                   "this box has lost its marker, and perhaps its env file and key; stop this agent, and "
                   "`rehome relocate` it");
  }
  if (!marker->eviction)
    return matching_marker(instance, record.incarnation, record.generation) ? std::nullopt : record.eviction;
  // The marker wins over a record that was put back from a backup, unless the instance has run elsewhere
  // since.
  if (marker->eviction->generation >= record.relocated_from.value_or(record.generation))
    return marker->eviction;
  return failure(Code::forbidden, "its copy is of generation {}, and the record has {}",
                 marker->eviction->generation, record.generation);
}

Status restore_data(Task& task, const Record& record, const Instance& instance) {
  std::optional<Marker> marker = TRY(load_document<Marker>(instance.marker_file));
  const std::optional<Eviction> copy = TRY(copy_to_restore(record, instance, marker));
  if (!copy) return {};
  if (!instance.app.is_known()) return failure(Code::invalid, "this box no longer knows app {}", record.app);
  const Stopwatch clock;
  TRY(call_unstubbed(task, hooks::eviction_restore, {record, instance, *copy}));
  marker->generation = record.generation;
  marker->had_workshop = false;
  marker->eviction.reset();
  TRY(save_marker(instance, *marker));
  task.log(Level::info, text("{}: restored {} from the store in {}", record.host, format_bytes(copy->bytes),
                             format_duration(clock.elapsed())));
  return task.fault_point("eviction.marker.restored");
}

Result<bool> has_eviction_journal(const Disk& disk, const HostName& host) {
  if (!TRY(is_present(disk.journals() / host.str()))) return false;
  return !TRY(disk.operations_of(host, hooks::eviction_store.name)).empty() ||
         !TRY(disk.operations_of(host, hooks::eviction_restore.name)).empty();
}

// Returns false if it must be called again.
Result<bool> drop_copies(Task& task, const AgentServices& services, const HostName& host) {
  if (!TRY(has_eviction_journal(services.disk, host))) return true;
  // The note is read first. Unless its phase is `evicted`, no write that cites a copy is under way.
  const std::optional<SleepNote> note = TRY(load_document<SleepNote>(sleep_note_file(services.disk, host)));
  const std::optional<Row> row = TRY(task.call(hooks::registry_row, {host})).row;
  if (row && note && note->phase == SleepPhase::evicted) {
    // A restore clears the marker first, and the note a moment later.
    const Path marker_file = services.disk.locate(host, {}).marker_file;
    return TRY(load_document<Marker>(marker_file)).value_or(Marker()).eviction.has_value();
  }
  const std::optional<Record> record = TRY(read_record(task, host));
  if (!record || record->move) return true;
  const bool is_here = record->holder == services.box.name && record->wish != Wish::deleted;
  if (is_here && record->eviction) return true;
  TRY(task.call(hooks::eviction_drop,
                {*record, locate_instance(task.wiring().config(), host, record->app, row)}));
  return true;
}

// One call of evict().
class Evictor {
 public:
  Evictor(Task& task, AgentServices& services, Record record, const Row& row, SleepNote note)
      : task_(task),
        services_(services),
        record_(std::move(record)),
        instance_(locate_instance(task.wiring().config(), row.host, row.app, row)),
        note_(std::move(note)) {}

  Result<Duration> run() {
    Result<Duration> done = note_.phase == SleepPhase::evicted ? resume() : begin();
    if (done) return done;
    TRY(task_.check_not_cancelled());
    return failed_with(done, Code::cancelled) && !has_sent_ ? heartbeat() : back_off(done.error());
  }

 private:
  Duration heartbeat() const { return task_.wiring().config().moves.heartbeat; }
  EvictedInstance evicted() const { return {record_, instance_, record_.eviction.value()}; }

  // Takes the host's lock and reads the note again. Waits with Code::cancelled if the instance has been
  // awake.
  Result<FileLock> lock_while_asleep() {
    while (true) {
      TRY(task_.check_not_cancelled());
      Result<FileLock> lock = services_.disk.try_lock_host(record_.host);
      if (failed_with(lock, Code::conflict)) {
        std::this_thread::sleep_for(20ms);
        continue;
      }
      if (!lock) return lock;
      const std::optional<SleepNote> now =
          TRY(load_sleep_note(services_.disk, record_.host, record_.incarnation));
      const std::optional<Row> row = TRY(task_.call(hooks::registry_row, {record_.host})).row;
      if (!now || now->since != note_.since || !row || !row->hold.empty()) return eviction_overtaken();
      note_ = *now;
      return lock;
    }
  }

  Status save_note() const { return save_sleep_note(services_.disk, record_.host, note_); }

  // An older agent cannot read an evicted instance's record, so its router would lose the host.
  Status require_fleet_can_follow() const {
    if (const RoleState state = arming_of(task_.wiring(), hooks::eviction_restore); !state.armed)
      return failure(Code::not_wired, "this box could not restore it, for want of {}", join(state.missing));
    for (const auto& [box, entry] : TRY(read_fleet(task_)).boxes) {
      if (!entry.knows_eviction)
        return failure(Code::forbidden, "box {} runs rehome {}, which knows no eviction; upgrade it", box,
                       entry.version);
    }
    return {};
  }

  // This walks the whole tree, so it runs without the lock, for which a wake would have to wait.
  Status check_directory(const std::optional<Digest>& stamp) {
    TRY(matching_marker(instance_, record_.incarnation, record_.generation));
    TRY(call_unstubbed(task_, hooks::eviction_check, {instance_, stamp}));
    return {};
  }

  Result<Duration> begin() {
    if (!is_left_alone(record_) || record_.eviction) return eviction_overtaken();
    const Duration rest = note_.eviction_retry_at.value_or(Time()) - task_.now();
    if (rest > 0ms && rest <= longest_eviction_backoff) return rest;
    TRY(require_fleet_can_follow());
    TRY(drop_copies(task_, services_, record_.host));
    TRY(check_directory(std::nullopt));
    has_sent_ = true;
    Task sending(task_, Task::no_deadline);
    sending.intercept_with(services_.throttle);
    const VerifiedCopy copy = TRY(call_unstubbed(sending, hooks::eviction_store, {record_, instance_}));
    TRY(give_up_directory(copy));
    has_sent_ = false;
    task_.log(Level::info, text("{}: evicted; its {} are now only in the store", record_.host,
                                format_bytes(copy.eviction.bytes)));
    return complete();
  }

  Status give_up_directory(const VerifiedCopy& copy) {
    TRY(check_directory(copy.stamp));
    const FileLock lock = TRY(lock_while_asleep());
    const RunState state = TRY(task_.call(hooks::runtime_status, {instance_}));
    if (note_.phase != SleepPhase::settled || state.running || state.has_commands)
      return eviction_overtaken();
    Marker marker = TRY(matching_marker(instance_, record_.incarnation, record_.generation));
    note_.phase = SleepPhase::evicted;
    note_.is_eviction_complete = false;
    TRY(save_note());
    TRY(task_.fault_point("eviction.note"));
    // This keeps an agent that knows no notes from starting the app during a store outage.
    TRY(note_start_check(task_, instance_, marker, ""));
    record_ = TRY(write_eviction(task_, record_, copy.eviction, is_left_alone));
    marker.generation = 0;
    marker.checked_in_boot.clear();
    marker.eviction = copy.eviction;
    TRY(save_marker(instance_, marker));
    TRY(task_.fault_point("eviction.marker"));
    TRY(task_.call(hooks::eviction_vacate, evicted()));
    return {};
  }

  Result<Duration> resume() {
    if (note_.is_eviction_complete && note_.revision == record_.revision) return Task::no_deadline;
    if (record_.move) return eviction_overtaken();
    {
      const FileLock lock = TRY(lock_while_asleep());
      if (note_.phase != SleepPhase::evicted) return eviction_overtaken();
      const std::optional<Marker> marker = TRY(load_document<Marker>(instance_.marker_file));
      const bool is_vacated = marker && marker->incarnation == record_.incarnation && marker->eviction &&
                              !TRY(holds_anything(instance_.dir)) && !TRY(is_leaving(instance_.dir));
      if (!is_vacated || !record_.eviction || record_.eviction->lane.id != marker->eviction->lane.id) {
        TRY(restore_evicted(task_, services_, record_, instance_));
        return 0ms;
      }
    }
    return complete();
  }

  // The description comes first, since a move may be waiting for it.
  Result<Duration> complete() {
    {
      const FileLock lock = TRY(lock_while_asleep());
      TRY(task_.call_if_wired(hooks::settings_render,
                              {record_.host, record_.incarnation, instance_.config_file}));
    }
    const Result<Nothing> described = task_.call(hooks::eviction_describe, evicted());
    const Result<Nothing> cleared = task_.call(hooks::eviction_clear, evicted());
    if (!cleared && cleared.error().outcome != Outcome::fail) TRY(cleared);
    TRY(described);
    const FileLock lock = TRY(lock_while_asleep());
    if (note_.phase != SleepPhase::evicted) return eviction_overtaken();
    if (note_.revision > record_.revision) return 0ms;
    note_.is_eviction_complete = true;
    // A stopped instance is not supervised as a sleeper, so nothing else keeps this up to date.
    if (record_.wish == Wish::stopped) note_.revision = record_.revision;
    if (cleared) note_.eviction_obstacle.clear();
    if (!cleared) log_obstacle(cleared.error());
    note_.eviction_failing_since = note_.eviction_retry_at = std::nullopt;
    TRY(save_note());
    return Task::no_deadline;
  }

  // Logs a reason only if it is new. The caller saves the note.
  void log_obstacle(const Error& error) {
    if (std::exchange(note_.eviction_obstacle, error.reason) != error.reason) {
      const char* what =
          note_.phase == SleepPhase::evicted ? "its eviction is not complete" : "it is not evicted";
      task_.log(Level::warning, text("{}: {}: {}", record_.host, what, error));
    }
  }

  // Returns a delay that doubles with each failure. If data was sent, the delay is kept in the note, so that
  // a restart of the agent does not have it all sent again early.
  Result<Duration> back_off(const Error& error) {
    const Time now = task_.now();
    const FileLock lock = TRY(lock_while_asleep());
    log_obstacle(error);
    if (!note_.eviction_failing_since) note_.eviction_failing_since = now;
    const Duration delay =
        std::min(longest_eviction_backoff,
                 std::max({heartbeat(), 4 * clock_.elapsed(), now - *note_.eviction_failing_since}));
    if (has_sent_) note_.eviction_retry_at = now + delay;
    // On a full disk the note cannot grow, and the delay is then all that spaces the attempts.
    if (!save_note()) return std::max<Duration>(delay, 20 * heartbeat());
    return delay;
  }

  Task& task_;
  AgentServices& services_;
  Record record_;
  Instance instance_;
  SleepNote note_;
  Stopwatch clock_;
  bool has_sent_ = false;  // Another attempt would send the data again.
};

}  // namespace

Result<Duration> evict(Task& task, AgentServices& services, const HostName& host) {
  const std::optional<Row> row = TRY(task.call(hooks::registry_row, {host})).row;
  if (!row) return Task::no_deadline;
  const std::optional<SleepNote> note = TRY(load_sleep_note(services.disk, host, row->incarnation));
  if (!note || (note->phase != SleepPhase::settled && note->phase != SleepPhase::evicted))
    return Task::no_deadline;
  const std::optional<Record> record = TRY(read_record(task, host));
  if (!record || record->incarnation != row->incarnation || record->wish == Wish::deleted ||
      (record->holder != services.box.name && !record->move))
    return Task::no_deadline;
  Result<Duration> again = Evictor(task, services, *record, *row, *note).run();
  // A copy that is not used may have taken the last room in the store.
  if (task.check_not_cancelled()) static_cast<void>(drop_copies(task, services, host));
  return again;
}

Result<Record> restore_evicted(Task& task, AgentServices& services, const Record& fresh,
                               const Instance& instance) {
  if (fresh.holder != services.box.name || fresh.wish == Wish::deleted) return eviction_overtaken();
  if (Status restored = restore_data(task, fresh, instance); !restored) {
    if (!failed_with(restored, Code::cancelled))
      restored.error().reason.insert(0, "it is evicted, and cannot be restored: ");
    return Failure(restored.error());
  }
  const Record record = TRY(write_eviction(task, fresh, std::nullopt, [](const Record&) { return true; }));
  std::optional<SleepNote> note = TRY(load_sleep_note(services.disk, record.host, record.incarnation));
  if (!note) return record;
  note->phase = SleepPhase::stopped;
  note->generation = record.generation;
  note->is_eviction_complete = false;
  TRY(save_sleep_note(services.disk, record.host, *note));
  TRY(task.fault_point("eviction.note.restored"));
  return record;
}

Duration drop_unused_evicted_copies(Task& task, AgentServices& services, const HostName& host) {
  const Result<bool> is_done = drop_copies(task, services, host);
  if (!is_done && !failed_with(is_done, Code::cancelled))
    task.log(Level::warning,
             text("{}: an evicted copy that is out of use stays for now: {}", host, is_done.error()));
  return is_done.value_or(false) ? Task::no_deadline : task.wiring().config().moves.heartbeat;
}

}  // namespace rehome
