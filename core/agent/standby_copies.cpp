#include "core/agent/standby_copies.h"

#include "core/notify/rules.h"
#include "core/protocol/locate.h"
#include "core/protocol/records.h"

namespace rehome {
namespace {

// A copy is overdue after this many of its intervals, or of heartbeats if those are longer.
constexpr int64_t periods_until_overdue = 3;

}  // namespace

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

Duration StandbyCopies::update(Task& task, const HostName& host) {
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

void StandbyCopies::page_overdue(Task& task, const std::map<HostName, Record>& records) {
  const std::map<HostName, Copy> known = copies();
  std::set<HostName> hosts = services_.paging.hosts_with_open(standby_overdue_rule);
  for (const auto& [host, copy] : known) hosts.insert(host);
  for (const HostName& host : hosts) {
    const auto record = records.find(host);
    const Result<MaybeRow> found = task.call(hooks::registry_row, {host});
    if (!found || (record != records.end() && record->second.move)) continue;
    const std::optional<Duration> interval =
        found->row ? standby_interval_of(task.wiring().config(), *found->row) : std::nullopt;
    const auto copy = known.find(host);
    Alert alert{
        .rule = standby_overdue_rule, .command = text("rehome instance show {}", host), .ended = true};
    if (interval) {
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
