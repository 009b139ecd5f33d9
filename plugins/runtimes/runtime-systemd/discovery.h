// Implements service.discover.
#pragma once

#include "sdk/cpp/hooks/discovery.h"
#include "sdk/cpp/plugin/context.h"

namespace rehome::runtime {

Result<DiscoveredService> discover_service(Call& call, const DiscoveryRequest& request);

}  // namespace rehome::runtime
