// A plugin that runs in this process, be that the agent, a command or a helper.
#pragma once

#include <mutex>

#include "core/wiring/host_api.h"

namespace rehome {

class Resident {
 public:
  // `plugin` has passed `describe`.
  static Result<std::unique_ptr<Resident>> start(const rehome_plugin& plugin, const Services& services,
                                                 const Value& setup);
  Resident(const rehome_plugin& plugin, void* state) : plugin_(plugin), state_(state) {}
  Resident(const Resident&) = delete;
  Resident& operator=(const Resident&) = delete;
  // Stops the plugin.
  ~Resident();

  Result<Value> call(const Services& services, std::string_view hook, const Value& args,
                     const Streams& streams);

 private:
  const rehome_plugin& plugin_;
  void* state_;
  std::recursive_timed_mutex one_at_a_time_;
};

}  // namespace rehome
