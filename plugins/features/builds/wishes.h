// What an operator asks of an instance's builds, and sees of them, from any box.
#pragma once

#include "sdk/cpp/hooks/builds.h"
#include "sdk/cpp/plugin/call.h"

namespace rehome::builds {

// Waits with Code::conflict until the holder has taken the state over from the last move.
Result<InstanceBuild> wish(Call& call, const WishRequest& request);
Result<BuildList> list(Call& call, const BuildsRequest& request);

}  // namespace rehome::builds
