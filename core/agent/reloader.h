// Reloads a running agent's config, for SIGHUP and for `rehome reload`.
#pragma once

#include "core/agent/agent.h"
#include "core/agent/control_socket.h"

namespace rehome {

// Logs each problem of the wiring in force as a warning, and returns them.
Problems warn_of_problems(const CurrentWiring& current_wiring);

// Thread-safe: reloads run one at a time. The wiring and the agent must outlive it.
class Reloader {
 public:
  Reloader(CurrentWiring& current_wiring, Agent& agent) : wiring_(current_wiring), agent_(agent) {}

  // Returns the config file and the outline of the wiring in force.
  AgentAnswer describe() const;
  // Reads the config again and puts it in force. If the answer has problems, the old wiring stays. Either
  // outcome is logged.
  AgentAnswer reload();

 private:
  CurrentWiring& wiring_;
  Agent& agent_;
  Mutex mutex_;  // Held for a whole reload.
  int64_t attempts_ GUARDED_BY(mutex_) = 0;
};

}  // namespace rehome
