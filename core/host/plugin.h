// One entry under `plugins:`: its library, loaded and started when it is first needed.
#pragma once

#include <memory>

#include "core/config/config.h"
#include "core/host/description.h"
#include "core/host/host_api.h"

namespace rehome {

// Any thread may use it. It keeps no reference to the wiring that made it, which it may outlive.
class Plugin {
 public:
  // Reads the entry's secrets.
  Plugin(Wiring& wiring, std::string name, const PluginEntry& entry);
  Plugin(const Plugin&) = delete;
  Plugin& operator=(const Plugin&) = delete;
  ~Plugin();

  const std::string& name() const;
  // Sets off, without waiting, a start that takes a helper process.
  void begin();
  // Why it refuses every call, if it does. The reason names the file, and the cause says what is wrong.
  // For a helper it waits a few seconds, once; a start that is slower, or is tried again, goes on behind.
  Status readiness();
  // The same for people: a line for each thing to mend.
  Problems problems();
  // Known once the library has loaded, even if the plugin did not start.
  std::optional<Description> description();
  bool is_isolated();
  // Of the bytes that were loaded, when it is ready.
  std::optional<Digest> digest();
  // Whether it runs just as a new one would that was made from `entry` now.
  bool can_serve_as(const PluginEntry& entry);
  // Null when it does not provide the hook, or is not ready. It has no `handle`: use `call`.
  const OfferedHook* provided(std::string_view hook);
  Result<Value> call(Task& task, const Value& args, const Streams& streams);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace rehome
