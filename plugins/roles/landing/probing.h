// A live move's probe: the app starts under the move's hold, takes requests, and must stay healthy.
#pragma once

#include "plugins/lib/role/move_memory.h"
#include "sdk/cpp/hooks/roles.h"
#include "sdk/cpp/plugin/call.h"

namespace rehome::landing {

Result<RoleAnswer> probe(Call& call, const RoleRequest& request);

}  // namespace rehome::landing
