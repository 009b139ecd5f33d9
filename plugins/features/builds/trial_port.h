// Lets an upgrade run a new build where no client can find it: on a port that only rehome knows.
#pragma once

#include "sdk/cpp/hooks/runtime.h"

namespace rehome::builds {

// Returns whether the app listens on whichever port rehome gives it.
bool takes_its_port(const App& app);
// Returns a port that is free now.
Result<int64_t> unused_port();
// Returns whether any of the processes accepts connections other than on the TCP port `port`. Clients could
// then reach the app on whichever port it was given.
Result<bool> listens_elsewhere(const std::vector<FoundProcess>& processes, int64_t port);

}  // namespace rehome::builds
