// The sealer role: sends rounds ahead, seals the stopped instance, and clears both away afterwards.
#pragma once

#include "sdk/cpp/hooks/roles.h"
#include "sdk/cpp/plugin/call.h"

namespace rehome::sealer {

Result<RoleAnswer> play(Call& call, const RoleRequest& request);

}  // namespace rehome::sealer
