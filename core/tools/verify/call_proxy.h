// Proxies for the structs that the host passes to a plugin, used by Session during `rehome plugin verify`. A
// proxy can look like an older or a newer host's struct, can be made unreadable after the call, and records
// how the plugin uses the host's functions before it forwards each use.
#pragma once

#include <atomic>
#include <functional>
#include <set>
#include <string>

#include "rehome/plugin.h"
#include "sdk/cpp/base/mutex.h"

namespace rehome::verify {

// Which version of the host the proxies imitate. One process can imitate only one.
enum class HostVersion {
  current,
  // Each struct has its size from the ABI version that the plugin needs, and ends at a guard page, so a read
  // past it crashes.
  oldest,
  future  // Each struct has extra, meaningless bytes at its end, and the minor version is higher.
};

// Records what the plugin does during one call. The plugin may use the host from any of its threads.
struct CallMonitor {
  // Runs when the plugin calls `time_left_ms`, after the answer is computed and before the plugin gets it.
  std::function<void()> on_time_left;
  // Runs before each host function that takes the rehome_call.
  std::function<void()> on_use;

  std::atomic<bool> explained = false;      // The plugin gave a reason through `explain`.
  std::atomic<bool> short_request = false;  // It passed `invoke` a request without a size or a hook.
  std::atomic<bool> called_next = false;
  std::atomic<rehome_outcome> outcome_of_next = REHOME_OK;  // Of its last call to `next`.
  mutable Mutex mutex;
  std::set<std::string> invoked GUARDED_BY(mutex);

  // Returns the hooks that the plugin has called through `invoke`.
  std::set<std::string> invoked_hooks() const {
    const Lock lock(mutex);
    return invoked;
  }
};

// Returns a proxy for `real`, which reports to `monitor`. Its memory is never freed or reused. `abi_minor`
// is the least that the plugin needs.
const rehome_call* make_proxy_call(const rehome_call* real, HostVersion host_version, uint16_t abi_minor,
                                   CallMonitor& monitor);
// Makes a proxy and its streams unreadable, so that a plugin that kept a pointer to them crashes on using it.
void revoke_proxy_call(const rehome_call* proxy);

}  // namespace rehome::verify
