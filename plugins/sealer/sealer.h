// The sealer role: sends rounds ahead, seals the stopped instance, and clears both away afterwards.
#pragma once

#include "sdk/model/call.h"
#include "sdk/model/hooks/roles.h"

namespace rehome::sealer {

Result<RoleAnswer> play(Call& call, const RoleRequest& request);

}  // namespace rehome::sealer
