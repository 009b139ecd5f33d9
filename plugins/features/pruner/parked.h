// What is parked on this box.
#pragma once

#include "plugins/features/pruner/needs.h"

namespace rehome::pruning {

Result<std::vector<Leftover>> prune_parked(Call& call, const PruneRequest& request);

}  // namespace rehome::pruning
