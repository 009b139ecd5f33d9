// Bridges the moment in which the edge has given a port back and the app does not listen on it yet.
#pragma once

#include <functional>
#include <list>
#include <thread>

#include "sdk/cpp/base/error.h"
#include "sdk/cpp/base/mutex.h"

namespace rehome::edge {

// While a port is covered, the kernel ignores attempts to connect to it instead of refusing them, so clients
// try again by themselves, first after a second. A cover does not keep the app from binding the port, and it
// ends with this process. Thread-safe.
class PortCovers {
 public:
  // Covers the port until something listens on 127.0.0.1, or for half a minute at most. `give_back` must
  // close the edge's own sockets. It is called even if there can be no cover, which takes root and a kernel
  // with BPF.
  Status give_back_under_cover(int64_t port, const std::function<Status()>& give_back);

 private:
  struct Watcher {
    std::atomic<bool> is_done = false;
    std::jthread thread;
  };

  Mutex mutex_;
  std::list<Watcher> watchers_ GUARDED_BY(mutex_);
};

}  // namespace rehome::edge
