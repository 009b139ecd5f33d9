#include "core/tools/cli/holder_watch.h"

#include "core/agent/data_dir_lock.h"
#include "core/protocol/records.h"
#include "core/protocol/served.h"
#include "sdk/cpp/hooks/registry.h"
#include "sdk/internal/store/fleet_entries.h"

namespace rehome {

bool HolderWatch::has_agent(const BoxName& box, const std::optional<FleetEntry>& entry) {
  const BoxInfo& here = cli_.config().box;
  if (box == here.name && !has_running_agent(Disk(here.data_dir))) return false;
  return entry && entry->is_fresh(task_.now(), here.silent_after);
}

HolderWatch::Verdict HolderWatch::await(const Record& record, const Deadline& deadline,
                                        const std::function<Verdict(const FleetEntry&)>& judge) {
  if (const auto known = entries_.find(record.holder); known != entries_.end()) {
    // A problem may have passed since, so only a success is taken from an earlier reading.
    if (judge(known->second).value_or(std::nullopt).value_or(false)) return true;
  }
  for (; !deadline.passed(); TRY(cli_.move_api())->await_change(25ms)) {
    std::optional<FleetEntry> entry = TRY(read_fleet_entry(task_, record.holder));
    if (!has_agent(record.holder, entry)) {
      entries_.erase(record.holder);
      cli_.advise(text("box {} has no agent running; it will do this when it has", record.holder));
      return false;
    }
    if (const std::optional<bool> verdict = TRY(judge(entries_[record.holder] = std::move(*entry))))
      return verdict;
  }
  return std::nullopt;
}

// The entry looks the same before and after the deletion of a sleeping instance that it leaves out.
HolderWatch::Verdict HolderWatch::judge_unlisted_deletion(const Record& record) {
  if (record.holder != cli_.config().box.name) {
    cli_.advise(text("box {} does not list all its sleeping instances, so it cannot confirm a deletion",
                     record.holder));
    return false;
  }
  const std::optional<Row> row = TRY(locally(task_.call(hooks::registry_row, {record.host}))).row;
  if (row && row->incarnation == record.incarnation) return std::nullopt;
  return true;
}

HolderWatch::Verdict HolderWatch::judge_wish(const Record& record, const FleetEntry& holder) {
  const ServedHost* served = entry_for(holder.hosts, record.host);
  if (served == nullptr && record.wish == Wish::deleted) {
    if (holder.unlisted_asleep > 0 && lets_sleep(holder, record.app)) return judge_unlisted_deletion(record);
    return true;
  }
  if (served == nullptr) return find_served(holder, record) ? std::optional(true) : std::nullopt;
  if (served->revision < record.revision) return std::nullopt;
  if (served->problem.empty()) return true;
  if (record.wish != Wish::deleted)
    return refuse(RefusalCode::failed, "{}: {}", record.host, served->problem);
  return refuse(RefusalCode::failed, "{} is deleted, and box {} will park its data once it can: {}",
                record.host, record.holder, served->problem);
}

// The instance may be asleep again by now, so only the record can say how its wake went.
HolderWatch::Verdict HolderWatch::judge_wake(const Record& requested) {
  const std::optional<Restart> wake = TRY(read_instance(task_, requested.host)).restart;
  // Another request can replace this one only after it has ended.
  if (!wake || wake->id != requested.restart.value().id || wake->outcome == RestartOutcome::done) return true;
  if (wake->outcome == RestartOutcome::pending) return std::nullopt;
  return refuse(RefusalCode::failed, "{}: {}", requested.host, wake->reason);
}

Refusable<bool> HolderWatch::await_wish(const Record& record) {
  const bool is_waking =
      record.wish == Wish::running && record.is_restarting() && record.restart->order == SleepOrder::wake;
  const auto judge = [&](const FleetEntry& holder) {
    return is_waking ? judge_wake(record) : judge_wish(record, holder);
  };
  if (const std::optional<bool> verdict = TRY(await(record, Deadline(5min), judge))) return *verdict;
  return refuse(RefusalCode::failed, "the record is written, but box {} has not acted on it yet; see its log",
                record.holder);
}

bool HolderWatch::may_sleep(const Record& record) {
  if (!entries_.contains(record.holder)) {
    std::optional<FleetEntry> entry = read_fleet_entry(task_, record.holder).value_or(std::nullopt);
    entries_[record.holder] = std::move(entry).value_or(FleetEntry());
  }
  return lets_sleep(entries_.at(record.holder), record.app);
}

bool HolderWatch::await_sleepers(std::vector<Record> records) {
  // An entry lists only the sleeping instances that have changed last, and so can confirm only those.
  constexpr int most_for_a_box = 100;
  const Deadline deadline(10s);
  std::map<BoxName, int> awaited;
  bool have_all = true;
  std::ranges::reverse(records);
  for (const Record& record : records) {
    if (record.wish != Wish::running || record.move || awaited[record.holder] == most_for_a_box) continue;
    if (!may_sleep(record)) continue;
    ++awaited[record.holder];
    const auto has_acted = [&](const FleetEntry& holder) -> Verdict {
      const ServedHost* served = entry_for(holder.hosts, record.host);
      return served != nullptr && served->revision >= record.revision ? std::optional(true) : std::nullopt;
    };
    have_all = await(record, deadline, has_acted).value_or(std::nullopt).value_or(false) && have_all;
  }
  return have_all;
}

}  // namespace rehome
