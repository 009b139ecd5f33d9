// The boxes of a deployment, as the control store shows them: their fleet entries and their cordons.
//
// Each agent rewrites its box's fleet entry at every heartbeat. The gates, the agent and the `box` commands
// read the entries through this header. Every function that takes a Context fails if the store does.
#pragma once

#include <algorithm>

#include "core/config/config.h"
#include "core/protocol/refusal.h"
#include "sdk/cpp/plugin/context.h"
#include "sdk/cpp/types/fleet.h"
#include "sdk/internal/crypto/key.h"

namespace rehome {

// A set of fleet entries. A box that never joined, or that was forgotten, is in neither map.
struct Fleet {
  std::map<BoxName, FleetEntry> boxes;
  std::map<BoxName, std::string> unreadable;  // Corrupt entries, each with a reason that names its key.

  // Returns null if the box has no readable entry.
  const FleetEntry* find(const BoxName& box) const;
};

// Reads the entries of all boxes. A corrupt entry does not fail the call, but goes into `unreadable`.
Result<Fleet> read_fleet(Context& context);

// Loads this box's key, to read or write what `holder` encrypts. Refuses with key_mismatch if the holder's
// fleet entry shows that it has another key. A missing or corrupt entry is no obstacle.
Refusable<Key> load_shared_key(Context& context, const Config& config, const BoxName& holder);

// Reads the entry of one box into `fleet`, as `read_fleet` does.
Status add_to_fleet(Context& context, const BoxName& box, Fleet& fleet);

// Finds out whether a box is alive. Returns true as soon as the stored version of its fleet entry differs
// from `version`, and false if that does not happen within `timeout`.
Result<bool> await_heartbeat(Context& context, const BoxName& box, const std::string& version,
                             Duration timeout);

// The stored list of cordoned boxes. Such a box keeps its instances, but gets no new ones.
struct Cordons {
  static constexpr int64_t format = 1;
  std::vector<BoxName> boxes;
  REHOME_FIELDS(boxes)

  bool has(const BoxName& box) const { return std::ranges::find(boxes, box) != boxes.end(); }

  // Returns the refusal for placing an instance on the box, or nothing if the box is not cordoned.
  std::optional<Refusal> objection_to(const BoxName& box) const;
};

// Returns an empty list if no box was ever cordoned.
Result<Cordons> read_cordons(Context& context);

// Cordons or uncordons the box by compare-and-swap. Idempotent. The change is in the store on success.
Status set_cordon(Context& context, const BoxName& box, bool is_cordoned);

// A box as `rehome box list` and the console show it. Scripts rely on the field names.
struct BoxView {
  BoxName box;
  Region region;
  bool fresh = false;              // Its agent is running, and has written the entry recently.
  std::vector<std::string> roles;  // The roles that are armed.
  Time seen_at;
  std::string version;
  DiskId disk;
  std::vector<AppName> apps;
  std::vector<HostName> hosts;
  bool cordoned = false;
  // The other roles, with the hooks that each lacks.
  std::map<std::string, std::vector<std::string>> unarmed;
  std::vector<Stub> stubs;
  int64_t asleep = 0;    // How many of its instances sleep.
  int64_t unlisted = 0;  // How many of those `hosts` leaves out.
  REHOME_FIELDS(box, region, fresh, roles, seen_at, version, disk, apps, hosts, cordoned, unarmed, stubs,
                asleep, unlisted)
};

// Returns a view of each readable entry in `fleet`, ordered by name. Reads the cordons from the store.
Result<std::vector<BoxView>> views_of_boxes(Context& context, const Fleet& fleet, Duration silent_after);

}  // namespace rehome
