// Looks at this box's services for each instance of their apps, wherever that instance is. It says in the
// fleet entry which lack their guard, and stops one that runs although its instance has moved away.
#pragma once

#include "core/agent/station.h"

namespace rehome {

// Whether a service manager may run the app.
bool is_service(const Wiring& wiring, const AppName& app);

// For one thread at a time.
class ServicePatrol {
 public:
  explicit ServicePatrol(Station& station) : station_(station) {}

  // `records` are those of all instances that are services. Gives the time until the next look is due.
  Duration look(Task& task, const std::vector<Record>& records);

 private:
  struct Finding {
    std::string unguarded;
    int64_t revision = 0;
    int64_t wiring = 0;
    Deadline stands_until;
  };

  Result<std::string> look_at(Task& task, const Record& record);
  Status stop_second_copy(Task& task, const Instance& instance);

  Station& station_;
  std::map<HostName, Finding> findings_;
};

}  // namespace rehome
