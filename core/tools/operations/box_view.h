// A box as `box list` and the console show it. Its field names are a promise to scripts.
#pragma once

#include "core/protocol/evidence.h"

namespace rehome {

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
