#include "core/agent/standby_copies.h"

#include "core/agent/eviction.h"
#include "core/notify/rules.h"
#include "core/protocol/locate.h"
#include "core/protocol/records.h"

namespace rehome {
namespace {

// A copy is overdue after this many of its intervals, or of heartbeats if those are longer.
constexpr int64_t periods_until_overdue = 3;
constexpr int most_evictions_at_once = 2;

bool is_due_for_eviction(const Sleeper& sleeper, const Config& config, Time now) {
  if (sleeper.phase != SleepPhase::settled && sleeper.phase != SleepPhase::evicted) return false;
  if (sleeper.is_eviction_complete || sleeper.is_waking) return false;
  if (sleeper.phase == SleepPhase::evicted) return sleeper.next_eviction.passed();
  const auto app = config.apps.find(sleeper.app.str());
  if (app == config.apps.end() || !app->second.sleep || !app->second.sleep->evict_after) return false;
  return now - sleeper.since >= *app->second.sleep->evict_after && sleeper.next_eviction.passed();
}

// due_for_eviction() may not find an eviction that is half done, if `evict_after` has left the config.
Duration time_to_finish(const Sleeper& sleeper) {
  const bool is_half_done = sleeper.phase == SleepPhase::evicted && !sleeper.is_eviction_complete;
  return is_half_done ? std::max(sleeper.next_eviction.left(), 500ms) : Task::no_deadline;
}

}  // namespace

std::vector<HostName> StandbyCopies::due_for_eviction(Task& task) const {
  constexpr size_t most_at_once = 64;
  const Config& config = task.wiring().config();
  const auto evicts = [](const auto& app) { return app.second.sleep && app.second.sleep->evict_after; };
  if (std::ranges::none_of(config.apps, evicts)) return {};
  const Time now = task.now();
  return services_.sleepers.select(
      [&](const Sleeper& each) { return is_due_for_eviction(each, config, now); }, most_at_once);
}

void StandbyCopies::expect_copy(const HostName& host, Time now) {
  const Lock lock(mutex_);
  copies_.try_emplace(host, Copy{now});
}

std::map<HostName, StandbyCopies::Copy> StandbyCopies::copies() const {
  const Lock lock(mutex_);
  return copies_;
}

void StandbyCopies::note_pass(const HostName& host, const StandbyPass& pass) {
  const Lock lock(mutex_);
  if (pass.copied_at) {
    Copy& copy = copies_[host];
    copy = {*pass.copied_at, true, pass.stretched_interval.value_or(0ms),
            copy.is_overdue && copy.at == *pass.copied_at};
  } else {
    copies_.erase(host);
  }
  publish(host);
}

void StandbyCopies::note_overdue(const HostName& host, bool is_overdue) {
  const Lock lock(mutex_);
  if (const auto copy = copies_.find(host); copy != copies_.end()) copy->second.is_overdue = is_overdue;
  publish(host);
}

void StandbyCopies::publish(const HostName& host) {
  const auto found = copies_.find(host);
  if (found == copies_.end()) return services_.heartbeat.set_standby(host, std::nullopt);
  const Copy& copy = found->second;
  services_.heartbeat.set_standby(
      host, FleetStandby{host, copy.is_made ? std::optional(copy.at) : std::nullopt, copy.is_overdue});
}

// Calls the hook. Returns nothing during a move, in which the copy only ages. Sets `interval` as soon as it
// is known, so that the caller has it after an error too.
Result<std::optional<StandbyPass>> StandbyCopies::send(Task& task, const HostName& host,
                                                       std::optional<Duration>& interval) {
  const std::optional<Row> row = TRY(task.call(hooks::registry_row, {host})).row;
  if (row) interval = standby_interval_of(task.wiring().config(), *row);
  if (!interval && TRY(services_.disk.operations_of(host, hooks::standby_send.name)).empty())
    return StandbyPass();
  if (interval) expect_copy(host, task.now());
  const std::optional<Record> record = TRY(read_record(task, host));
  if (!record) return StandbyPass();
  if (record->move || record->is_restarting()) return std::nullopt;
  task.intercept_with(services_.throttle);
  return task.call(hooks::standby_send,
                   {*record, locate_instance(task.wiring().config(), host, record->app, row)});
}

// Notes that the copy has everything, unless the instance has woken or its record has changed since `copied`.
Status StandbyCopies::settle(Task& task, const Row& row, const SleepNote& copied, std::optional<Time> at) {
  const FileLock lock = TRY(services_.disk.try_lock_host(row.host));
  std::optional<SleepNote> note = TRY(load_sleep_note(services_.disk, row.host, row.incarnation));
  if (!note || encode(*note) != encode(copied)) return {};
  TRY(task.call_if_wired(hooks::replica_unfollow, {row.host}));
  note->phase = SleepPhase::settled;
  note->copied_at = at;
  TRY(save_sleep_note(services_.disk, row.host, *note));
  services_.sleepers.set(row.host, row.app, *note);
  note_pass(row.host, {});
  return task.fault_point("sleep.settled");
}

Duration StandbyCopies::evict_if_due(Task& task, const Row& row, const SleepNote& note) {
  const std::optional<Sleeper> sleeper = services_.sleepers.find(row.host);
  // A stopped instance is not listed as a sleeper. If it is evicted, a move still needs its description.
  if (!sleeper && note.phase == SleepPhase::evicted)
    return evict(task, services_, row.host).value_or(task.wiring().config().moves.heartbeat);
  if (!sleeper) return Task::no_deadline;
  if (!is_due_for_eviction(*sleeper, task.wiring().config(), task.now())) return time_to_finish(*sleeper);
  const bool has_slot = ++evictions_ <= most_evictions_at_once;
  const Result<Duration> again = has_slot ? evict(task, services_, row.host) : 0ms;
  --evictions_;
  if (!has_slot) return 100ms;
  const bool was_cancelled = failed_with(again, Code::cancelled);
  if (!again && !was_cancelled)
    task.log(Level::warning, text("{}: it is not evicted: {}", row.host, again.error()));
  const Result<FileLock> lock = services_.disk.lock_host(row.host);
  const std::optional<SleepNote> now =
      load_sleep_note(services_.disk, row.host, note.incarnation).value_or(std::nullopt);
  if (now && services_.sleepers.contains(row.host)) services_.sleepers.set(row.host, row.app, *now);
  // A change of the record may already have left new work for an eviction that has just been completed.
  const bool may_go_on = was_cancelled || again == Task::no_deadline;
  const Duration rest = may_go_on ? 0ms : again.value_or(3 * task.wiring().config().moves.heartbeat);
  services_.sleepers.change(row.host, [&](Sleeper& each) { each.next_eviction = Deadline(rest); });
  return time_to_finish(services_.sleepers.find(row.host).value_or(Sleeper()));
}

Result<Duration> StandbyCopies::tend_sleeper(Task& task, const Row& row, const SleepNote& note) {
  if (note.phase == SleepPhase::drowsy) return Task::no_deadline;
  if (note.phase != SleepPhase::stopped) {
    note_pass(row.host, {});
    return evict_if_due(task, row, note);
  }
  // What a command of `instance exec` writes belongs in the copy.
  const Instance instance = locate_instance(task.wiring().config(), row.host, row.app, row);
  if (TRY(task.call(hooks::runtime_status, {instance})).has_commands) return 1s;
  const Time began = task.now();
  std::optional<Duration> interval;
  const std::optional<StandbyPass> pass = TRY(send(task, row.host, interval));
  if (!pass) return Task::no_deadline;
  note_pass(row.host, *pass);
  if (interval && pass->copied_at < began) return pass->come_back.value_or(*interval);
  const Status settled = settle(task, row, note, pass->copied_at);
  if (failed_with(settled, Code::conflict)) return 200ms;
  TRY(settled);
  return Task::no_deadline;
}

Duration StandbyCopies::update(Task& task, const HostName& host, bool has_woken) {
  const Deadline next_drop(drop_unused_evicted_copies(task, services_, host));
  const Duration next_copy = update_copy(task, host, has_woken);
  return std::min(next_copy, next_drop.left());
}

Duration StandbyCopies::update_copy(Task& task, const HostName& host, bool has_woken) {
  const std::optional<Row> row = task.call(hooks::registry_row, {host}).value_or(MaybeRow()).row;
  const std::optional<Record> record = services_.records.find(host);
  const bool stays_here =
      row && (!record || (record->holder == services_.box.name && record->incarnation == row->incarnation &&
                          record->wish != Wish::deleted));
  if (!stays_here) return copy_once(task, host);
  const Result<std::optional<SleepNote>> note = load_sleep_note(services_.disk, host, row->incarnation);
  if (note && !*note && !(record && record->eviction)) {
    const std::optional<Duration> interval = standby_interval_of(task.wiring().config(), *row);
    if (!has_woken || !interval || is_ageing(host)) return copy_once(task, host);
    note_pass(host, {task.now()});
    return *interval;
  }
  if (!note || !*note) return Task::no_deadline;
  const Result<Duration> wait = tend_sleeper(task, *row, **note);
  if (!wait && !failed_with(wait, Code::cancelled))
    task.log(Level::warning, text("{}: the standby copy is not up to date: {}", host, wait.error()));
  return wait.value_or(task.wiring().config().moves.heartbeat);
}

// False for a copy that was made after its instance fell asleep.
bool StandbyCopies::is_ageing(const HostName& host) const {
  const Lock lock(mutex_);
  return copies_.contains(host);
}

Duration StandbyCopies::copy_once(Task& task, const HostName& host) {
  const Stopwatch clock;
  std::optional<Duration> interval;
  const Result<std::optional<StandbyPass>> pass = send(task, host, interval);
  if (pass) {
    if (*pass) note_pass(host, **pass);
    return pass->value_or(StandbyPass()).come_back.value_or(Task::no_deadline);
  }
  if (!failed_with(pass, Code::cancelled))
    task.log(Level::warning, text("{}: the standby copy is not up to date: {}", host, pass.error()));
  const Duration heartbeat = task.wiring().config().moves.heartbeat;
  return std::max(std::min(heartbeat, interval.value_or(Task::no_deadline) / 4),
                  std::min<Duration>(clock.elapsed(), 10min));
}

void StandbyCopies::page_overdue(Task& task) {
  const std::map<HostName, Copy> known = copies();
  std::set<HostName> hosts = services_.paging.hosts_with_open(standby_overdue_rule);
  for (const auto& [host, copy] : known) hosts.insert(host);
  for (const HostName& host : hosts) {
    const std::optional<Record> record = services_.records.find(host);
    const Result<MaybeRow> found = task.call(hooks::registry_row, {host});
    if (!found || (record && record->move)) continue;
    const std::optional<Duration> interval =
        found->row ? standby_interval_of(task.wiring().config(), *found->row) : std::nullopt;
    const auto copy = known.find(host);
    Alert alert{
        .rule = standby_overdue_rule, .command = text("rehome instance show {}", host), .ended = true};
    const std::optional<Sleeper> sleeper = services_.sleepers.find(host);
    const bool is_final =
        sleeper && (sleeper->phase == SleepPhase::settled || sleeper->phase == SleepPhase::evicted);
    if (interval && !is_final) {
      if (copy == known.end()) continue;
      const Duration period =
          std::max({*interval, copy->second.period, task.wiring().config().moves.heartbeat});
      const Duration limit = periods_until_overdue * period;
      alert.ended = task.now() - copy->second.at < limit;
      alert.subject =
          text("box {} has made no standby copy since {}, and is to make one every {}; see its log",
               services_.box.name, copy->second.at, format_duration(*interval));
      // An agent that has just started does not know how old the copy is.
      if (alert.ended && !copy->second.is_made) continue;
    }
    note_overdue(host, !alert.ended);
    if (alert.ended) services_.paging.raise({host, "", alert});
    if (!alert.ended) services_.paging.raise_local({host, "", alert});
  }
}

}  // namespace rehome
