// The boxes to which no instance may come.
#pragma once

#include <algorithm>

#include "core/config/config.h"
#include "core/protocol/refusal.h"
#include "sdk/cpp/plugin/context.h"
#include "sdk/cpp/types/fleet.h"
#include "sdk/internal/crypto/key.h"

namespace rehome {

struct Fleet {
  std::map<BoxName, FleetEntry> boxes;
  std::map<BoxName, std::string> unreadable;  // With the reason, which names the key.

  const FleetEntry* find(const BoxName& box) const;
};

Result<Fleet> read_fleet(Context& context);

// Gives this box's key, unless the holder is known to have another.
Refusable<Key> load_shared_key(Context& context, const Config& config, const BoxName& holder);

Status add_to_fleet(Context& context, const BoxName& box, Fleet& fleet);

Result<bool> await_heartbeat(Context& context, const BoxName& box, const std::string& version,
                             Duration timeout);

struct Cordons {
  static constexpr int64_t format = 1;
  std::vector<BoxName> boxes;
  REHOME_FIELDS(boxes)

  bool has(const BoxName& box) const { return std::ranges::find(boxes, box) != boxes.end(); }
  // Why nothing may be placed on the box, if so.
  std::optional<Refusal> objection_to(const BoxName& box) const;
};

Result<Cordons> read_cordons(Context& context);
Status set_cordon(Context& context, const BoxName& box, bool is_cordoned);

struct BoxView {
  BoxName box;
  Region region;
  bool fresh = false;
  std::vector<std::string> roles;  // The armed ones.
  Time seen_at;
  std::string version;
  DiskId disk;
  std::vector<AppName> apps;
  std::vector<HostName> hosts;
  bool cordoned = false;
  std::map<std::string, std::vector<std::string>>
      unarmed;  // The other roles, with the hooks that each lacks.
  std::vector<Stub> stubs;
  REHOME_FIELDS(box, region, fresh, roles, seen_at, version, disk, apps, hosts, cordoned, unarmed, stubs)
};

Result<std::vector<BoxView>> views_of_boxes(Context& context, const Fleet& fleet, Duration silent_after);

}  // namespace rehome
