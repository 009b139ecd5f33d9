// The role hooks, which the agent calls for its box's part in a move, and the hooks of the landing's items.
// The bundled providers are in plugins/roles.
//
// One call of a role is a pass. In each pass the role does what the record's state asks of it, and returns
// what it found. A pass may be repeated at any time, also after a crash in the middle of it. So a role keeps
// a journal at Disk::journal for as long as it has anything to undo or clean up. An error that it returns
// becomes the reason in its report.
//
// The agent makes one pass at a time for a host, but passes for different hosts run on different threads. It
// holds the host's lock during a pass, except while the sealer sends rounds from an app that still serves.
#pragma once

#include "sdk/cpp/hooks/hook.h"
#include "sdk/cpp/types/alert.h"
#include "sdk/cpp/types/items.h"
#include "sdk/cpp/types/seal.h"

namespace rehome {

// The input of one pass of the source, sealer, landing or rollback role.
struct RoleRequest {
  Record record;
  Instance instance;
  DiskId disk;
  // This role's last report on this box, if the store is known to hold it.
  std::optional<Report> stored_report;
  // If not empty, the id of a move or lane that the record no longer shows. The role must finish or undo what
  // its journal of that operation lists, remove the journal, and do nothing else.
  std::string settle;
  // The newest reports that the agent knows: this box's own, whether stored or not, and during `preparing`
  // also the other box's.
  std::vector<Report> reports;
  // The agent is giving up a live cut, because the cut has stalled or the store is out of reach. `record` is
  // the last one that it saw. A sealer that has not tried to write its seal reports Phase::reverted, and does
  // nothing else. The source is called twice: first it lets the app run, and once the agent has started the
  // app, it routes requests to it.
  bool cut_off = false;
  // Identifies the box's wiring. While it stays the same, each hook has the same provider.
  int64_t wiring = 0;
  REHOME_FIELDS(record, instance, disk, stored_report, settle, reports, cut_off, wiring)
};

// A step that a role asks for. The core checks it against the transition table, and then writes the record.
// It passes no gate, so a role must have checked the step's conditions itself.
struct Proposal {
  Step step = Step::sealed;
  std::optional<Digest> seal;  // With `sealed`: the SHA-256 of the stored seal.
  std::string reason;          // With `stuck` or `abort`: why the move cannot go on.
  std::string warning;  // With `recovered`: what the operator should know about the data that came back.
  std::string upgrade;  // With `landed`: the change of build, if the target runs another than the source.
  REHOME_FIELDS(step, seal, reason, warning, upgrade)
};

// The result of one pass.
struct RoleAnswer {
  std::optional<Findings> findings;  // For the role's report. Empty if there is nothing to report.
  std::optional<Proposal> proposal;  // Requires `findings`.
  bool again = false;                // The agent should call again as soon as the report is stored.
  bool released = false;  // The row's hold is released. The agent starts the app before it reports that.
  std::vector<Alert> alerts;
  // If the role started the app itself: when requests began to reach it.
  std::optional<Time> resumed_at;
  std::optional<Duration> come_back;  // The agent should call again after this long at the latest.
  REHOME_FIELDS(findings, proposal, again, released, alerts, resumed_at, come_back)
};

// The input of one pass of the watch role, which covers all instances at once.
struct WatchRequest {
  // The records as they were last read: all of them, unless the last answer set `holders_of_interest`.
  std::vector<Record> records;
  Duration release = 10min;  // This box's deadline for a rollback's release.
  // The alerts that this box has tried to deliver, and that none of its pagers accepted.
  std::vector<InstanceAlert> untaken;
  // This box's incidents that are not yet resolved.
  std::vector<InstanceAlert> open;
  REHOME_FIELDS(records, release, untaken, open)
};

struct WatchAnswer {
  // The alerts that this box should page about, repeated in each pass while their cause lasts. Those with
  // `ended` set resolve an incident.
  std::vector<InstanceAlert> alerts;
  // If set, the next request leaves out each instance that has no move, unless one of these boxes holds it.
  std::optional<std::vector<BoxName>> holders_of_interest;
  REHOME_FIELDS(alerts, holders_of_interest)
};

// The input of a landing item. The landing role sends it on the target, and the rollback role on either box.
struct ItemRequest {
  Record record;
  Instance instance;
  DiskId disk;
  std::optional<Seal> seal;  // Authenticated by the caller. Only the row item is called without one.
  // The app still serves on the source, and `seal` is a forecast of the real one. The item stages and checks
  // data, but does not put it in place.
  bool ahead = false;
  // On a rollback's source, where `seal` is the return seal: the move's original seal, whose rounds are
  // applied first.
  std::optional<Seal> base;
  // If not empty, a local directory that already holds what `base` describes, or `seal` if there is no
  // `base`. It is copied instead of downloading those rounds.
  Path seed;
  REHOME_FIELDS(record, instance, disk, seal, ahead, base, seed)
};

struct ItemAnswer {
  std::string detail;  // A note for the manifest, although the item is ok.
  // The change of build that the item has accepted under --allow-upgrade, as in Proposal. Usually empty.
  std::string upgrade;
  REHOME_FIELDS(detail, upgrade)
};

using RoleHook = Hook<RoleRequest, RoleAnswer>;

// The hook of one landing item. The provider checks a fact about this box, and makes it true if it is not. It
// judges by what is really on the box, so a call can be repeated at any time, and what it changes is durable
// when it returns. It waits for a problem that may pass by itself. It fails if its input contradicts the
// seal, or if a repair had no effect.
struct ItemHook : Hook<ItemRequest, ItemAnswer> {
  constexpr ItemHook(const ItemInfo& info, const char* hook_name, unsigned hook_traits,
                     const char* hook_contract)
      : Hook(hook_name, hook_traits, hook_contract), item(&info) {}

  const ItemInfo* item;
};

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

inline constexpr ItemHook landing_row{items::row, "landing.row", safety_item,
                                      "The target's row is held for this move."};
inline constexpr ItemHook landing_warm_cache{
    items::warm_cache, "landing.warm-cache", safety_item,
    "Nothing older than the move is at the instance's paths, or open there."};
inline constexpr ItemHook landing_key_adoption{
    items::key_adoption, "landing.key-adoption", trait::safety,
    "No instance key that this box minted earlier can win over the carried one."};
inline constexpr ItemHook landing_lease{items::lease, "landing.lease", safety_item,
                                        "The target's lease is absent, lifted or no longer live."};
inline constexpr ItemHook landing_db{
    items::db, "landing.db", safety_item,
    "The staged objects are the sealed ones, and each database has its digest and is checked."};
inline constexpr ItemHook landing_files{items::files, "landing.files", safety_item,
                                        "The tree and the env file are in place, with the sealed digests."};
inline constexpr ItemHook landing_config{
    items::config, "landing.config", trait::safety,
    "The config file equals a fresh render of the settings, and is acknowledged."};
inline constexpr ItemHook landing_env{items::env, "landing.env", 0,
                                      "The env file and the instance key in effect are the source's."};
inline constexpr ItemHook landing_env_pin{items::env_pin, "landing.env-pin", 0,
                                          "The launch environment equals the source's, box settings aside."};
inline constexpr ItemHook landing_timers{items::timers, "landing.timers", 0,
                                         "The registry has exactly the sealed timers."};
inline constexpr ItemHook landing_next_due{items::next_due, "landing.next-due", 0,
                                           "The row has the sealed next due."};
inline constexpr ItemHook landing_replication{items::replication, "landing.replication", 0,
                                              "The row has the sealed replication setting."};
inline constexpr ItemHook landing_release{items::release, "landing.release", safety_item,
                                          "The build that would run here is the sealed one."};

// The landing checks the items in this order.
inline constexpr std::array all_landing_items{
    &landing_row,      &landing_warm_cache,  &landing_key_adoption, &landing_lease,   &landing_db,
    &landing_files,    &landing_config,      &landing_env,          &landing_env_pin, &landing_timers,
    &landing_next_due, &landing_replication, &landing_release};
static_assert(std::ranges::equal(all_landing_items, landing_items, {}, &ItemHook::item),
              "all_landing_items needs one hook for each entry of landing_items, in the same order");

// The roles that take part in a move, and so keep journals.
inline constexpr std::array moving_roles{&source, &sealer, &landing, &rollback};
inline constexpr std::array<const HookInfo*, 5> all_roles{&source, &sealer, &landing, &rollback, &watch};

}  // namespace hooks
}  // namespace rehome
