// replica.verify: SQLite's own check of databases, with the commits in their WALs.
#pragma once

#include "sdk/cpp/hooks/data.h"
#include "sdk/cpp/plugin/context.h"

namespace rehome::replica {

Result<Verified> verify_databases(Context& context, const VerifyRequest& request);

}  // namespace rehome::replica
