// The edge plugin's background service. It keeps one edge process running with the present settings, and does
// for it what needs privileges or the store.
#pragma once

#include "plugins/routers/edge/config.h"
#include "plugins/routers/edge/port_cover.h"
#include "sdk/cpp/plugin/context.h"

namespace rehome::edge {

// The plugin's state. Thread-safe.
class Edge {
 public:
  Edge(Config parsed, Path control_folder, Path state)
      : config(std::move(parsed)), folder(std::move(control_folder)), state_file(std::move(state)) {}

  // Why the service could not bring the process in line with the config, or an empty string.
  std::string problem() const;
  // Returns whether that is a change.
  bool set_problem(const std::string& problem);

  const Config config;
  const Path folder;      // See EdgeProcesses.
  const Path state_file;  // Holds the SavedState.
  PortCovers covers;

 private:
  mutable Mutex mutex_;
  std::string problem_ GUARDED_BY(mutex_);
};

// Runs until the call is cancelled, and leaves the process running.
Status supervise(Call& call);

}  // namespace rehome::edge
