// Which processes listen for TCP connections, in whatever network namespace. Reading the kernel's table takes
// some milliseconds, so this has no place in a pause.
#pragma once

#include <map>
#include <set>

#include "plugins/lib/process/processes.h"
#include "sdk/cpp/base/mutex.h"
#include "sdk/cpp/hooks/runtime.h"

namespace rehome::runtime {

// The lowest descriptor with which the process listens.
Result<std::optional<int64_t>> first_listener(const Process& process);
Result<bool> has_listener(const std::vector<Process>& processes);
// Whether a listener or a connection has that local port in this process's network namespace.
Result<bool> has_socket_on(int64_t port);
// Whether the connection that comes from that local port is still in its listener's queue.
Result<bool> awaits_accept(int64_t client_port);
// Of an IPv4 socket. 0 if it has none.
uint16_t local_port_of(int socket);
// Those of `processes` that listen on `port` in this process's network namespace.
Result<std::vector<Process>> listeners_on(int64_t port, const std::vector<Process>& processes);

std::optional<std::set<std::string>> loopback_listeners(int64_t port);

// Any thread may use it.
class PortWatches {
 public:
  PortUse begin_or_end(const PortWatchRequest& request);

 private:
  struct Watch {
    int64_t port = 0;
    Fd reports;
    Fd marker;  // A socket of this process. Its report shows that earlier ones have been delivered.
  };

  static std::optional<Watch> begin(int64_t port);
  static bool has_stayed_unused(Watch watch);

  Mutex mutex_;
  std::map<HostName, Watch> watches_ GUARDED_BY(mutex_);
};

}  // namespace rehome::runtime
