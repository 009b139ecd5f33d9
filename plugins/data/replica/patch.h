// replica.patch: writes a returned round into the source's own databases.
#pragma once

#include "sdk/cpp/hooks/data.h"
#include "sdk/cpp/plugin/context.h"
#include "sdk/internal/crypto/key.h"

namespace rehome::replica {

// archive.patch must have applied the round first, since it creates the files of new databases.
Status patch_databases(Context& context, const Key& key, const PatchRequest& request);

}  // namespace rehome::replica
