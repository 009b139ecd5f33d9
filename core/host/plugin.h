// One entry under `plugins:` at run time. It loads and starts its library when it is first needed, in this
// process or in a helper. Wiring owns one Plugin for each entry.
#pragma once

#include <memory>

#include "core/config/config.h"
#include "core/host/description.h"
#include "core/host/host_api.h"

namespace rehome {

// Thread-safe. It keeps no reference to the wiring that made it, because a later wiring may take it over.
//
// A plugin that is known to run in-process is launched once, on the first thread that needs it. One that may
// be isolated is launched on a background thread, and a launch that failed in the helper is retried with a
// backoff. The accessors below wait for that thread only during the first five seconds after the first launch
// began.
class Plugin {
 public:
  // Reads the entry's secrets and registers them for redaction. It loads nothing.
  Plugin(Wiring& wiring, std::string name, const PluginEntry& entry);
  Plugin(const Plugin&) = delete;
  Plugin& operator=(const Plugin&) = delete;
  ~Plugin();

  const std::string& name() const;
  // Begins the background launch, if the plugin may be isolated and a launch is due. Does not block.
  void begin();
  // Succeeds if the plugin has started, and otherwise says why it refuses every call. The error's reason
  // names the library, and its cause says what is wrong.
  Status readiness();
  // Returns the same as messages for the operator, one for each thing to fix.
  Problems problems();
  // Returns the description if the library has loaded, even if the plugin did not start.
  std::optional<Description> description();
  bool is_isolated();
  // Returns the SHA-256 of the bytes that were loaded, or nothing if the plugin is not ready.
  std::optional<Digest> digest();
  // Returns true if the plugin is running, and a new one made from `entry` now would have the same library,
  // config, secrets and environment. A reload then keeps this one. It reads the secrets again.
  bool can_serve_as(const PluginEntry& entry);
  // Returns null if the plugin does not provide the hook or is not ready. The result lives as long as this
  // object.
  const OfferedHook* provided(std::string_view hook);
  // These two are as in Description, and false if the plugin is not ready.
  bool wraps();
  bool has_service();
  // Runs the background service until it returns. Requires has_service().
  Status serve(const HostServices& services);
  // Calls the handler of `task.hook()`. It waits for a launch in progress while the task has time left.
  // Errors are not redacted yet.
  Result<Value> call(Task& task, const Value& args, const Streams& streams);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace rehome
