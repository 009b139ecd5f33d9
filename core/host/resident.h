// A plugin that runs in this process, be that the agent, a command or a helper.
#pragma once

#include <mutex>
#include <unordered_map>

#include "core/host/host_api.h"

namespace rehome {

class Resident {
 public:
  // `plugin` has passed `describe`.
  static Result<std::unique_ptr<Resident>> start(const rehome_plugin& plugin, const Services& services,
                                                 const Value& setup);
  Resident(const rehome_plugin& plugin, void* state);
  Resident(const Resident&) = delete;
  Resident& operator=(const Resident&) = delete;
  // Stops the plugin.
  ~Resident();

  Result<Value> call(const Services& services, std::string_view hook, const Value& args,
                     const Streams& streams);

 private:
  const rehome_plugin& plugin_;
  void* state_;
  std::unordered_map<std::string_view, const rehome_hook*> hooks_;
  std::recursive_timed_mutex one_at_a_time_;
};

}  // namespace rehome
