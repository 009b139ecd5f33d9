// Roles: what the agent calls for its box's part in a move. It holds the host's lock, except while rounds are
// sent beside an app that serves.
//
// A role does what the record's state asks of it, and can do so again at any time. It keeps a journal at
// Disk::journal for as long as it has anything to undo or clear away. An error that it returns becomes
// the reason in its report.
#pragma once

#include "sdk/cpp/hooks/hook.h"
#include "sdk/cpp/types/alert.h"
#include "sdk/cpp/types/seal.h"

namespace rehome {

struct RoleRequest {
  Record record;
  Instance instance;
  DiskId disk;
  // This role's last report on this box, if the store is known to hold it.
  std::optional<Report> stored_report;
  // When not empty: an operation that the record no longer shows, whose journal the role is to settle and
  // remove, doing nothing else.
  std::string settle;
  // The newest that the agent knows: this box's own, stored or not, and while preparing the other box's.
  std::vector<Report> reports;
  // A live cut is given up, because it has stalled or the store is out of reach; `record` is the last that
  // was seen. A sealer that has not tried to write its seal answers that it has reverted, and does nothing
  // else. A source is called twice: it lets the app run, and once the agent has started that, it routes
  // requests to it.
  bool cut_off = false;
  // While this stays the same, so does each hook's provider.
  int64_t wiring = 0;
  REHOME_FIELDS(record, instance, disk, stored_report, settle, reports, cut_off, wiring)
};

// A step that the core checks against its table, and then writes.
struct Proposal {
  Step step = Step::sealed;
  std::optional<Digest> seal;
  std::string reason;   // With `stuck` or `abort`: why the move cannot go on.
  std::string warning;  // With `recovered`: what the operator should know about the data that came back.
  std::string upgrade;  // With `landed`: the change of build, if the target runs another than the source.
  REHOME_FIELDS(step, seal, reason, warning, upgrade)
};

struct RoleAnswer {
  std::optional<Findings> findings;
  std::optional<Proposal> proposal;
  bool again = false;     // Call again as soon as the report is stored.
  bool released = false;  // The hold is released. The agent starts the app before it reports that.
  std::vector<Alert> alerts;
  std::optional<Time> resumed_at;     // Of an app that the role started itself: when requests reached it.
  std::optional<Duration> come_back;  // Call again after this long at the latest.
  REHOME_FIELDS(findings, proposal, again, released, alerts, resumed_at, come_back)
};

struct WatchRequest {
  // Of every instance, as they were last read, unless the last answer asked for fewer.
  std::vector<Record> records;
  Duration release = 10min;  // This box's deadline for a rollback's release.
  // What this box has fired, and none of its pagers has taken when it was tried.
  std::vector<InstanceAlert> untaken;
  // This box's incidents that are not yet resolved.
  std::vector<InstanceAlert> open;
  REHOME_FIELDS(records, release, untaken, open)
};

struct WatchAnswer {
  // What this box is to page about, for as long as the cause lasts; and the incidents whose cause has ended.
  std::vector<InstanceAlert> alerts;
  // If given, the next request leaves out each instance that has no move, unless one of these boxes holds it.
  std::optional<std::vector<BoxName>> holders_of_interest;
  REHOME_FIELDS(alerts, holders_of_interest)
};

struct ItemRequest {
  Record record;
  Instance instance;
  DiskId disk;
  std::optional<Seal> seal;  // Authenticated. Only the row is checked without it.
  // The app still serves on the source, and `seal` is how it would be sealed now. Data is staged and checked,
  // and not put in place.
  bool ahead = false;
  // On a rollback's source, where `seal` is the return seal: the move's own, whose rounds come first.
  std::optional<Seal> base;
  Path seed;  // When not empty: a directory that holds what `base` describes.
  REHOME_FIELDS(record, instance, disk, seal, ahead, base, seed)
};

struct ItemAnswer {
  std::string detail;  // Something worth knowing, though the item is ok.
  REHOME_FIELDS(detail)
};

using RoleHook = Hook<RoleRequest, RoleAnswer>;
// An item states a fact about the target and makes it true. It waits for what may mend by itself, and
// fails when its input contradicts the seal or a repair did not take.
using ItemHook = Hook<ItemRequest, ItemAnswer>;

namespace hooks {

constexpr unsigned any_role = trait::role | trait::safety | trait::bulk;
constexpr unsigned safety_item = trait::safety | trait::bulk;

inline constexpr RoleHook source{
    "source", any_role,
    "Holds, fences and stops the instance and proves it; later parks it or serves again."};
inline constexpr RoleHook sealer{"sealer", any_role, "Sets the tombstone, sends rounds and writes the seal."};
inline constexpr RoleHook landing{
    "landing", any_role, "Applies rounds on the target, checks every item, and then opens or reverts."};
inline constexpr RoleHook rollback{"rollback", any_role,
                                   "Brings a probing target's writes home; live moves need it."};
inline constexpr Hook<WatchRequest, WatchAnswer> watch{
    "watch", trait::role | trait::safety,
    "Finds overdue moves and silent boxes, and agrees with other watchers on who pages."};

inline constexpr ItemHook landing_row{"landing.row", safety_item, "The target's row is held for this move."};
inline constexpr ItemHook landing_warm_cache{
    "landing.warm-cache", safety_item,
    "Nothing older than the move is at the instance's paths, or open there."};
inline constexpr ItemHook landing_key_adoption{
    "landing.key-adoption", trait::safety,
    "No instance key that this box minted earlier can win over the carried one."};
inline constexpr ItemHook landing_lease{"landing.lease", safety_item,
                                        "The target's lease is absent, lifted or no longer live."};
inline constexpr ItemHook landing_db{
    "landing.db", safety_item,
    "The staged objects are the sealed ones, and each database has its digest and is checked."};
inline constexpr ItemHook landing_files{"landing.files", safety_item,
                                        "The tree and the env file are in place, with the sealed digests."};
inline constexpr ItemHook landing_config{
    "landing.config", trait::safety,
    "The config file equals a fresh render of the settings, and is acknowledged."};
inline constexpr ItemHook landing_env{"landing.env", 0,
                                      "The env file and the instance key in effect are the source's."};
inline constexpr ItemHook landing_env_pin{"landing.env-pin", 0,
                                          "The launch environment equals the source's, box settings aside."};
inline constexpr ItemHook landing_timers{"landing.timers", 0, "The registry has exactly the sealed timers."};
inline constexpr ItemHook landing_next_due{"landing.next-due", 0, "The row has the sealed next due."};
inline constexpr ItemHook landing_replication{"landing.replication", 0,
                                              "The row has the sealed replication setting."};
inline constexpr ItemHook landing_release{"landing.release", safety_item,
                                          "The build that would run here is the sealed one."};

// In the order of `landing_items`.
inline constexpr std::array all_landing_items{
    &landing_row,      &landing_warm_cache,  &landing_key_adoption, &landing_lease,   &landing_db,
    &landing_files,    &landing_config,      &landing_env,          &landing_env_pin, &landing_timers,
    &landing_next_due, &landing_replication, &landing_release};
inline constexpr std::array moving_roles{&source, &sealer, &landing, &rollback};
inline constexpr std::array<const HookInfo*, 5> all_roles{&source, &sealer, &landing, &rollback, &watch};

}  // namespace hooks
}  // namespace rehome
