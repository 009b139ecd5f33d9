// Clearing away what a move made on its target, once the source needs none of it.
#pragma once

#include "plugins/roles/rollback/entries.h"

namespace rehome::rollback {

// Every step can be run again. The journal is parked last.
Status clean(Call& call, const RoleRequest& request, const std::string& move, Journal<Entries>& journal);

}  // namespace rehome::rollback
