// Finds other boxes' edges by their fleet entries, and tests the path to them before a move.
#pragma once

#include "plugins/routers/edge/config.h"
#include "plugins/routers/edge/processes.h"
#include "sdk/cpp/plugin/context.h"

namespace rehome::edge {

// Reads where the box's edge is, and tells this box's.
Status look_up_peer(Context& context, const Path& folder, const BoxName& box);
// Implements route.check.
Status check_path(Context& context, const Config& config, const Path& folder, const RouteCheck& check);

}  // namespace rehome::edge
