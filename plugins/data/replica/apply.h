// replica.apply: keeps one flat file per database in the staging directory, as of the last round applied.
#pragma once

#include "sdk/cpp/hooks/data.h"
#include "sdk/cpp/plugin/context.h"
#include "sdk/internal/crypto/key.h"

namespace rehome::replica {

Result<DatabaseFiles> apply_round(Context& context, const Key& key, const ApplyRequest& request);

}  // namespace rehome::replica
