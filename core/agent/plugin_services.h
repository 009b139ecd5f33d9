// Runs the background services of plugins, each on a thread of its own, for as long as the agent runs.
#pragma once

#include <thread>

#include "core/agent/current_wiring.h"

namespace rehome {

// Any thread may use it. Destroying it stops the services, and waits for them.
class PluginServices {
 public:
  explicit PluginServices(const CurrentWiring& current_wiring) : wiring_(current_wiring) {}

  // Makes the running services those of the wiring in force. A plugin that a reload has kept is not
  // interrupted. It blocks until the services of the other old plugins have returned, and only then starts
  // the new ones.
  void follow_wiring();

 private:
  void run(Plugin& plugin, const std::stop_token& stop) const;

  const CurrentWiring& wiring_;
  Mutex mutex_;
  // A pair's second is destroyed first, so each thread ends before its plugin is stopped.
  std::map<std::shared_ptr<Plugin>, std::jthread> running_ GUARDED_BY(mutex_);
};

}  // namespace rehome
