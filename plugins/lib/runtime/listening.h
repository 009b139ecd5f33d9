// Asks the kernel about TCP sockets: which processes listen, and whether a port has been used. The runtimes
// use it for health checks and for runtime.watch_port.
//
// Unless stated otherwise, a query reads /proc/net/tcp, which takes some milliseconds, so avoid it during a
// pause.
#pragma once

#include <map>
#include <set>

#include "plugins/lib/process/processes.h"
#include "sdk/cpp/base/mutex.h"
#include "sdk/cpp/hooks/runtime.h"

namespace rehome::runtime {

// Returns the lowest descriptor on which the process listens, in its own network namespace.
Result<std::optional<int64_t>> first_listener(const Process& process);
Result<bool> has_listener(const std::vector<Process>& processes);
// Returns true if a listener or a connection has that local port in this process's network namespace.
Result<bool> has_socket_on(int64_t port);
// Returns true if the connection from the local port `client_port` has not been accepted yet. The client must
// have shut down its sending side.
Result<bool> awaits_accept(int64_t client_port);
// Returns the local port of an IPv4 socket, or 0 if it has none.
uint16_t local_port_of(int socket);
// Returns those of `processes` that listen on `port` in this process's network namespace.
Result<std::vector<Process>> listeners_on(int64_t port, const std::vector<Process>& processes);

struct LocalAddress {
  std::string ip;  // 4 or 16 bytes.
  int64_t port = 0;
};
// Returns the sockets that listen on `port`, or on any if that is 0, in this process's network namespace.
// They are named as in /proc/PID/fd.
Result<std::map<std::string, LocalAddress>> listening_addresses(int64_t port);
// Returns the names of the accepted connections to `port`.
Result<std::set<std::string>> connections_to(int64_t port);

// Returns the sockets that would get a connection to `port` of 127.0.0.1, named as in /proc/PID/fd. Returns
// nothing if the kernel has no socket diagnostics. This is fast enough for a pause.
std::optional<std::set<std::string>> loopback_listeners(int64_t port);

// Implements runtime.watch_port, which proves that nothing listened on an app's port between two moments.
// Thread-safe.
//
// Polling could miss an app that listens, takes a write and crashes. So this subscribes to the kernel's
// reports of closed TCP sockets (sock_diag, as `ss --events` does). A port is unused if no socket that had it
// has been closed and none has it now.
class PortWatches {
 public:
  // Begins a watch in place of the host's earlier one, or ends the watch and reports on it. The port is never
  // reported unused if there was no watch, or if the kernel makes no such reports.
  PortUse begin_or_end(const PortWatchRequest& request);

 private:
  struct Watch {
    int64_t port = 0;
    Fd reports;
    // A socket of this process, which is closed when the watch ends. Its own report shows that the earlier
    // reports have been delivered.
    Fd marker;
  };

  static std::optional<Watch> begin(int64_t port);
  static bool has_stayed_unused(Watch watch);

  Mutex mutex_;
  std::map<HostName, Watch> watches_ GUARDED_BY(mutex_);
};

}  // namespace rehome::runtime
