#include "plugins/roles/watch/silent_boxes.h"

#include "sdk/cpp/types/fleet.h"
#include "sdk/internal/store/fleet_entries.h"
#include "sdk/internal/store/keys.h"

namespace rehome::watch {
namespace {

// A silence must be seen over this many polls, so that one long gap between two polls cannot pass for it.
constexpr int polls_to_witness = 3;

// A box that was forgotten, or whose entry is unreadable, never counts as silent.
Result<Time> last_heartbeat_of(Call& call, const BoxName& box) {
  constexpr Time never{INT64_MAX};
  Result<std::optional<FleetEntry>> read = read_fleet_entry(call, box);
  if (failed_with(read, Code::corrupt)) return never;
  const std::optional<FleetEntry> entry = TRY(std::move(read));
  return entry ? entry->at : never;
}

}  // namespace

Result<Silences> SilentBoxTracker::poll(Call& call) {
  const Listing listing = TRY(call.call(hooks::store_list, {"", keys::fleet}));
  const Duration longest_step = call.box().silent_after / (polls_to_witness + 1);
  const auto polled_at = std::chrono::steady_clock::now();
  const Duration gap = std::chrono::duration_cast<Duration>(polled_at - last_poll_.value_or(polled_at));
  const Time now = call.now();

  std::map<BoxName, Seen> seen;
  Silences silences;
  for (const ListedObject& object : listing.objects) {
    const std::optional<BoxName> box = keys::name_in<BoxName>(object.key, keys::fleet);
    if (!box || *box == call.box().name) continue;
    Seen& each = seen[*box] = {object.stamp};
    if (const auto before = seen_.find(*box); before != seen_.end()) {
      if (before->second.stamp != object.stamp) continue;
      each = before->second;
      each.unchanged_for += std::min(gap, longest_step);
    }
    if (!each.last_heartbeat) each.last_heartbeat = TRY(last_heartbeat_of(call, *box));
    if (now - *each.last_heartbeat >= call.box().silent_after)
      silences[*box] = {*each.last_heartbeat, each.unchanged_for >= polls_to_witness * longest_step};
  }
  seen_ = std::move(seen);
  last_poll_ = polled_at;
  return silences;
}

}  // namespace rehome::watch
