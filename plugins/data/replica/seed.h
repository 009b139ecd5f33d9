// Begins a staging directory from databases that are already on this box.
#pragma once

#include "sdk/cpp/hooks/data.h"
#include "sdk/cpp/plugin/context.h"

namespace rehome::replica {

// Copies the image of each of the round's databases from `request.seed` into the empty staging directory.
Status copy_seed(Context& context, const ApplyRequest& request);

}  // namespace rehome::replica
