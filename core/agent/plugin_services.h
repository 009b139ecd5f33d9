// Runs the background services of plugins, each on a thread of its own, for as long as the agent runs.
#pragma once

#include <future>
#include <list>
#include <set>

#include "core/agent/current_wiring.h"

namespace rehome {

// Any thread may use it. A service that is told to stop is waited for, but only for 5 s.
class PluginServices {
 public:
  explicit PluginServices(const CurrentWiring& current_wiring) : wiring_(current_wiring) {}
  PluginServices(const PluginServices&) = delete;
  PluginServices& operator=(const PluginServices&) = delete;
  // Stops every service. One that goes on would use the agent after its end, so the process then exits at
  // once with status 1. For the apps and the moves, that is the same as a crash of the agent.
  ~PluginServices();

  // Makes the running services those of the wiring in force. A plugin that a reload has kept is not
  // interrupted. It stops the services of the other old plugins before it starts the new ones. Returns, and
  // logs, a warning for each service that has not stopped.
  Problems follow_wiring();

 private:
  struct Service {
    std::shared_ptr<Plugin> plugin;
    std::stop_source stop;
    std::future<void> run;  // Is destroyed first, which waits for the thread.
  };

  // Stops the services of all plugins but `kept`, and returns a warning for each that goes on.
  Problems stop_all_but(const std::set<std::shared_ptr<Plugin>>& kept) REQUIRES(mutex_);
  void run(Plugin& plugin, const std::stop_token& stop) const;

  const CurrentWiring& wiring_;
  Mutex mutex_;
  std::list<Service> running_ GUARDED_BY(mutex_);
};

}  // namespace rehome
