// A live move's probe: the app starts under the move's hold, takes requests, and must stay healthy.
#pragma once

#include "plugins/common/move_memory.h"
#include "sdk/model/call.h"
#include "sdk/model/hooks/roles.h"

namespace rehome::landing {

// An agent that restarts may start the app once more, and soaks it from the beginning.
struct Trial {
  bool started = false;
  std::optional<Deadline> soak;  // From when requests reached it.
};

Result<RoleAnswer> probe(Call& call, const RoleRequest& request);

}  // namespace rehome::landing
