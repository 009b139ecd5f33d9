// Looks an instance up in its holder's fleet entry, which may list tens of thousands, and leaves out most of
// those that sleep. The status view, the health model and the commands that wait for a holder share this.
#pragma once

#include <algorithm>

#include "sdk/cpp/types/fleet.h"

namespace rehome {

// An agent publishes its instances in order. Searching one by one would make a list of them all quadratic.
template <class Entry>
const Entry* entry_for(const std::vector<Entry>& sorted, const HostName& host) {
  const auto found = std::ranges::lower_bound(sorted, host, {}, &Entry::host);
  return found != sorted.end() && found->host == host ? &*found : nullptr;
}

// Whether the box lets the idle instances of that app sleep.
inline bool lets_sleep(const FleetEntry& box, const AppName& app) {
  const FleetApp* declared = box.app(app);
  return declared != nullptr && declared->sleeps;
}

// The same as FleetEntry::served_or_asleep, without its linear search.
inline std::optional<ServedHost> find_served(const FleetEntry& holder, const Record& record) {
  if (const ServedHost* listed = entry_for(holder.hosts, record.host)) return *listed;
  if (holder.unlisted_asleep == 0 || !lets_sleep(holder, record.app) || record.wish != Wish::running ||
      !properties(record.state()).is_before_stop())
    return std::nullopt;
  return ServedHost{.host = record.host, .asleep = true};
}

}  // namespace rehome
