// Lets an upgrade run a new build where no client can find it: on a port that only rehome knows.
#pragma once

#include <functional>

#include "sdk/cpp/hooks/runtime.h"
#include "sdk/cpp/plugin/context.h"

namespace rehome::builds {

// Returns whether the app listens on whichever port rehome gives it.
bool takes_its_port(const App& app);
// Returns a port that is free now.
Result<int64_t> unused_port();
// Returns whether any of the processes accepts connections other than on the TCP port `port`. Clients could
// then reach the app on whichever port it was given.
Result<bool> listens_elsewhere(const std::vector<FoundProcess>& processes, int64_t port);

struct WatchedRun {
  Status result;
  bool has_listened_elsewhere = false;  // Also true if that could not be found out.
};

// Calls `run`, which starts the app, and meanwhile looks every few milliseconds for sockets on which the app
// listens other than `instance.port`. Any new listener on `real_port` counts, unless that is the same port.
// If it finds one, it calls `on_found` once, on another thread.
WatchedRun run_watched(Context& context, const Instance& instance, int64_t real_port,
                       const std::function<Status()>& run, const std::function<void()>& on_found);

}  // namespace rehome::builds
