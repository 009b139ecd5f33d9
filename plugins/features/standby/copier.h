// Keeping this box's standby copy of one instance.
#pragma once

#include "sdk/cpp/hooks/copies.h"
#include "sdk/cpp/plugin/call.h"

namespace rehome::standby {

// The copy in the store is whole at every moment: a lane is dropped only once a swap has shown that the copy
// does not rest on it.
Result<StandbyPass> keep_copy(Call& call, const PlacedInstance& placed);

}  // namespace rehome::standby
