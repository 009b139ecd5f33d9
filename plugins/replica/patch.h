// replica.patch: writes a returned round into the source's own databases.
#pragma once

#include "sdk/model/context.h"
#include "sdk/model/hooks/data.h"
#include "sdk/support/key.h"

namespace rehome::replica {

// archive.patch must have applied the round first, since it creates the files of new databases.
Status patch_databases(Context& context, const Key& key, const PatchRequest& request);

}  // namespace rehome::replica
