// Each row's copy of its build state. Each function is one hook's work, inside a transaction.
#pragma once

#include "plugins/data/registry/rows.h"

namespace rehome::registry {

Result<MaybeBuildCopy> build_copy(const Connection& db, const HostRequest& request);
Status set_build_copy(const Connection& db, const BuildCopy& copy);

}  // namespace rehome::registry
