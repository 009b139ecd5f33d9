// A live move's probe: the app starts under the move's hold, takes requests, and must stay healthy.
#pragma once

#include "plugins/common/move_memory.h"
#include "sdk/model/call.h"
#include "sdk/model/hooks/roles.h"

namespace rehome::landing {

Result<RoleAnswer> probe(Call& call, const RoleRequest& request);

}  // namespace rehome::landing
