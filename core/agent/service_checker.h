// Periodically checks this box's service for each instance whose app a service manager may run, whichever box
// holds the instance. It lists the services that lack their guard in the fleet entry, where the start gate
// reads them. It also stops, and pages about, a service that runs here although its instance has moved away.
// The agent's main loop schedules it.
#pragma once

#include "core/agent/agent_services.h"

namespace rehome {

// Not thread-safe.
class ServiceChecker {
 public:
  explicit ServiceChecker(AgentServices& services) : services_(services) {}

  // Checks each instance whose last result is out of date, unless it is in a move. `records` must have all
  // instances that are services. Errors are logged. Returns the time until the next check is due.
  Duration check_all(Task& task, const std::vector<Record>& records);

 private:
  // The result of a check. It also expires when the record's revision or the wiring's serial changes.
  struct Finding {
    std::string unguarded;  // How to add the guard, or empty if it is there.
    int64_t revision = 0;
    int64_t wiring = 0;
    Deadline valid_until;
  };

  Result<std::string> check_one(Task& task, const Record& record);
  Status stop_second_copy(Task& task, const Instance& instance);

  AgentServices& services_;
  std::map<HostName, Finding> findings_;
};

}  // namespace rehome
