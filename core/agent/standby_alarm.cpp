#include "core/agent/standby_alarm.h"

#include "core/notify/rules.h"

namespace rehome {
namespace {

// A copy is overdue after this many of its intervals, or of heartbeats if those are longer.
constexpr int64_t periods_until_overdue = 3;

}  // namespace

void page_overdue_copies(Task& task, Station& station, const std::map<HostName, Record>& records) {
  const std::map<HostName, Vitals::Copy> copies = station.vitals.copies();
  std::set<HostName> hosts = station.paging.hosts_with_open(standby_overdue_rule);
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
               station.box.name, copy->second.at, format_duration(*interval));
      // An agent that has just started does not know how old the copy is.
      if (alert.ended && !copy->second.is_made) continue;
    }
    if (alert.ended) station.paging.raise({host, "", alert});
    if (!alert.ended) station.paging.raise_local({host, "", alert});
  }
}

}  // namespace rehome
