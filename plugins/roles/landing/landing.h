// The landing role: the target's part in a move.
#pragma once

#include "plugins/lib/role/move_memory.h"
#include "plugins/roles/landing/items.h"
#include "sdk/cpp/hooks/roles.h"
#include "sdk/cpp/plugin/call.h"

namespace rehome::landing {

Result<RoleAnswer> run_pass(Call& call, const RoleRequest& request);

Result<RoleAnswer> probe(Call& call, const RoleRequest& request);

}  // namespace rehome::landing
