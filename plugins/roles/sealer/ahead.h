// Sending rounds while the app serves.
#pragma once

#include "sdk/cpp/hooks/roles.h"
#include "sdk/cpp/plugin/call.h"

namespace rehome::sealer {

// With no move in flight: one round for each stage request.
Result<RoleAnswer> send_ahead(Call& call, const RoleRequest& request);
// In a live move: until the cut may begin.
Result<RoleAnswer> prepare(Call& call, const RoleRequest& request);

}  // namespace rehome::sealer
