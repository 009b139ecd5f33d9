// What is left in this box's stores: lanes, and the reports and seals of moves.
#pragma once

#include "plugins/features/pruner/needs.h"

namespace rehome::pruning {

Result<std::vector<Leftover>> prune_stored(Call& call, const PruneRequest& request);

}  // namespace rehome::pruning
