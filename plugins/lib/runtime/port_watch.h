// runtime.watch_port: proves that nothing listened on an app's port between two moments.
//
// Polling could miss an app that listens, takes a write and crashes. So this subscribes to the kernel's
// reports of closed TCP sockets (sock_diag, as `ss --events` does). A port is unused if no socket that had it
// has been closed and none has it now. Where the kernel makes no such reports, nothing is certain.
#pragma once

#include <map>
#include <mutex>

#include "sdk/cpp/hooks/runtime.h"

namespace rehome::runtime {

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

  std::mutex mutex_;
  std::map<HostName, Watch> watches_;
};

}  // namespace rehome::runtime
