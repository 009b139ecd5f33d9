// Looks at this box's services for each instance of their apps, wherever that instance is. It says in the
// fleet entry which lack their guard, and stops one that runs although its instance has moved away.
#pragma once

#include "core/agent/agent_services.h"

namespace rehome {

// For one thread at a time.
class ServiceChecker {
 public:
  explicit ServiceChecker(AgentServices& services) : services_(services) {}

  // `records` are those of all instances that are services. Gives the time until the next look is due.
  Duration check_all(Task& task, const std::vector<Record>& records);

 private:
  struct Finding {
    std::string unguarded;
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
