// The installer's pass over the instances that this box holds.
#pragma once

#include "sdk/cpp/hooks/builds.h"
#include "sdk/cpp/plugin/call.h"

namespace rehome::builds {

// One instance's trouble is logged, and holds up no other.
Status install(Call& call, const InstallRequest& request);

}  // namespace rehome::builds
