// One entry under `plugins:`: its library, loaded and started when it is first needed.
#pragma once

#include <mutex>

#include "core/config/config.h"
#include "core/wiring/task.h"
#include "rehome/plugin.h"

namespace rehome {

class Plugin {
 public:
  Plugin(Wiring& wiring, std::string name, const PluginEntry& entry);
  Plugin(const Plugin&) = delete;
  Plugin& operator=(const Plugin&) = delete;
  ~Plugin();

  const std::string& name() const { return name_; }
  // Why it refuses every call, if it does. The reason names the file, and the cause says what is wrong.
  const Status& readiness();
  // Of the library, once it is loaded.
  std::optional<Digest> digest() { return readiness() ? digest_ : std::nullopt; }
  bool can_serve_as(const PluginEntry& entry);
  // Null when it does not provide the hook, or is not ready.
  const rehome_hook* provided(std::string_view hook);
  Result<Value> call(Task& task, const Value& args, const Streams& streams);

 private:
  Status start();
  Failure unusable(std::string_view what, std::string cause) const;

  Wiring& wiring_;
  std::string name_;
  PluginEntry entry_;
  std::optional<Digest> digest_;
  std::once_flag started_;
  Status readiness_;
  const rehome_plugin* description_ = nullptr;
  void* state_ = nullptr;
  std::recursive_mutex one_at_a_time_;
};

}  // namespace rehome
