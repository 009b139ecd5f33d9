// What a plugin under verification sees in place of the host's own structs. Each ends where unreadable
// memory begins, and the host's functions note how they are used before they pass the call on.
#pragma once

#include <atomic>
#include <functional>
#include <set>
#include <string>

#include "rehome/plugin.h"
#include "sdk/cpp/base/mutex.h"

namespace rehome::verify {

// Which host the structs seem to come from. One process shows one kind.
enum class HostVersion {
  present,
  oldest,  // Each is as short as in ABI 1.0, and a read past it crashes.
  future   // Each has a tail that means nothing, and the minor version is higher.
};

// What the plugin did during one call.
struct CallMonitor {
  // Runs before the plugin gets the host's answer from `time_left_ms`, and after that answer was found.
  std::function<void()> on_time_left;
  // Runs before any function of the host's that takes the call.
  std::function<void()> on_use;

  std::atomic<bool> explained = false;
  std::atomic<bool> short_request = false;
  mutable Mutex mutex;
  std::set<std::string> invoked GUARDED_BY(mutex);

  std::set<std::string> invoked_hooks() const {
    const Lock lock(mutex);
    return invoked;
  }
};

// The stand-in for `real`. Its memory is never used again.
const rehome_call* make_proxy_call(const rehome_call* real, HostVersion host_version, CallMonitor& monitor);
// From now on, any use of what `make_proxy_call` gave crashes.
void revoke_proxy_call(const rehome_call* proxy);

}  // namespace rehome::verify
