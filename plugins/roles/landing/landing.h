// The landing role: the target's part in a move.
#pragma once

#include "plugins/roles/landing/site.h"

namespace rehome::landing {

Result<RoleAnswer> play(Call& call, const RoleRequest& request);

}  // namespace rehome::landing
