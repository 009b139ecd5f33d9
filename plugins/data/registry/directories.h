// Finds rows by their directory, without reading all rows.
#pragma once

#include "plugins/data/registry/sql.h"
#include "sdk/cpp/types/names.h"

namespace rehome::registry {

// Fails with Code::conflict if another host's directory is `dir`, contains it, or lies within it. It creates
// its indexes on first use, so it needs a transaction that may write.
Status expect_no_overlap(const Connection& db, const HostName& host, const Path& dir);

}  // namespace rehome::registry
