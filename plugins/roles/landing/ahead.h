// Applying rounds while the source still serves.
#pragma once

#include "sdk/cpp/hooks/roles.h"
#include "sdk/cpp/plugin/call.h"

namespace rehome::landing {

// With no move in flight.
Result<RoleAnswer> receive_ahead(Call& call, const RoleRequest& request);
// In a live move, which also checks every item as far as it can be checked yet.
Result<RoleAnswer> catch_up(Call& call, const RoleRequest& request, const Item& row);

}  // namespace rehome::landing
