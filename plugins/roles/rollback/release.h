// A rollback's target: it lets the instance go, returns its writes, and cleans up.
#pragma once

#include "plugins/roles/rollback/entries.h"

namespace rehome::rollback {

// One phase in each call.
Result<RoleAnswer> release(Call& call, const RoleRequest& request, Journal<Entries>& journal);

}  // namespace rehome::rollback
