#include "core/agent/standby_copies.h"

#include "core/notify/rules.h"
#include "core/protocol/locate.h"
#include "core/protocol/records.h"
#include "sdk/cpp/hooks/copies.h"

namespace rehome {
namespace {

// Nothing during a move, in which the copy only ages. Sets `interval` as soon as that is known.
Result<std::optional<StandbyPass>> ask_standby(Task& task, AgentServices& services, const HostName& host,
                                               std::optional<Duration>& interval) {
  const std::optional<Row> row = TRY(task.call(hooks::registry_row, {host})).row;
  if (row) interval = row->replication;
  if (!interval && TRY(services.disk.operations_of(host, hooks::standby_send.name)).empty())
    return StandbyPass();
  if (interval) services.vitals.expect_copy(host, task.now());
  const std::optional<Record> record = TRY(read_record(task, host));
  if (!record) return StandbyPass();
  if (record->move) return std::nullopt;
  task.intercept_with(services.throttle);
  return task.call(hooks::standby_send,
                   {*record, locate_instance(task.wiring().config(), host, record->app, row)});
}

// A copy is overdue after this many of its intervals, or of heartbeats if those are longer.
constexpr int64_t periods_until_overdue = 3;

}  // namespace

Duration update_standby_copy(Task& task, AgentServices& services, const HostName& host) {
  const Stopwatch clock;
  std::optional<Duration> interval;
  const Result<std::optional<StandbyPass>> pass = ask_standby(task, services, host, interval);
  if (pass) {
    if (*pass) services.vitals.note_copy(host, (*pass)->copied_at, (*pass)->stretched_interval.value_or(0ms));
    return pass->value_or(StandbyPass()).come_back.value_or(Task::no_deadline);
  }
  if (!failed_with(pass, Code::cancelled))
    task.log(Level::warning, text("{}: the standby copy is not up to date: {}", host, pass.error()));
  const Duration heartbeat = task.wiring().config().moves.heartbeat;
  return std::max(std::min(heartbeat, interval.value_or(Task::no_deadline) / 4),
                  std::min<Duration>(clock.elapsed(), 10min));
}

void page_overdue_copies(Task& task, AgentServices& services, const std::map<HostName, Record>& records) {
  const std::map<HostName, AgentStatus::Copy> copies = services.vitals.copies();
  std::set<HostName> hosts = services.paging.hosts_with_open(standby_overdue_rule);
  for (const auto& [host, copy] : copies) hosts.insert(host);
  for (const HostName& host : hosts) {
    const auto record = records.find(host);
    const Result<MaybeRow> found = task.call(hooks::registry_row, {host});
    if (!found || (record != records.end() && record->second.move)) continue;
    const std::optional<Duration> interval = found->row ? found->row->replication : std::nullopt;
    const auto copy = copies.find(host);
    Alert alert{
        .rule = standby_overdue_rule, .command = text("rehome instance show {}", host), .ended = true};
    if (interval) {
      if (copy == copies.end()) continue;
      const Duration period =
          std::max({*interval, copy->second.period, task.wiring().config().moves.heartbeat});
      const Duration limit = periods_until_overdue * period;
      alert.ended = task.now() - copy->second.at < limit;
      alert.subject =
          text("box {} has made no standby copy since {}, and is to make one every {}; see its log",
               services.box.name, copy->second.at, format_duration(*interval));
      // An agent that has just started does not know how old the copy is.
      if (alert.ended && !copy->second.is_made) continue;
    }
    if (alert.ended) services.paging.raise({host, "", alert});
    if (!alert.ended) services.paging.raise_local({host, "", alert});
  }
}

}  // namespace rehome
