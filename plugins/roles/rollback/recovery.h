// A rollback's source: it stays fenced until it has all that the target wrote, and then serves again.
#pragma once

#include "plugins/roles/rollback/entries.h"

namespace rehome::rollback {

Result<RoleAnswer> recover(Call& call, const RoleRequest& request, Journal<Entries>& journal);

}  // namespace rehome::rollback
