// replica.verify: SQLite's own check of database files that have no commits in a WAL.
#pragma once

#include "sdk/model/context.h"
#include "sdk/model/hooks/data.h"

namespace rehome::replica {

Result<Verified> verify_databases(Context& context, const VerifyRequest& request);

}  // namespace rehome::replica
