// Takes a port over from a running app, so that its stop fails no client that reaches it directly. This works
// on copies of the app's own sockets, which the kernel gives only to a user who could trace the app, such as
// root.
#pragma once

#include <set>

#include "sdk/cpp/plugin/context.h"
#include "sdk/internal/os/files.h"

namespace rehome::edge {

// Returns a copy of each of the named sockets that it can get from some process. The names are as in
// /proc/PID/fd.
Result<std::map<std::string, Fd>> copy_sockets(std::set<std::string> names);

// Returns a new socket that listens on the same address as `listeners`, and from now on gets all new
// connections. If it is closed, they go to the app again. Returns an empty Fd if the kernel does not allow
// that.
Fd divert_connections(const std::vector<const Fd*>& listeners);

// After the diversion: waits for the app to answer on each connection that it has, and closes that once it is
// idle. A client then opens a new one, instead of sending a request to an app that is stopping. Returns how
// many were still busy at the deadline.
Result<size_t> drain_connections(const Context& context, int64_t port,
                                 const std::map<std::string, Fd>& listeners, const Deadline& deadline);

}  // namespace rehome::edge
