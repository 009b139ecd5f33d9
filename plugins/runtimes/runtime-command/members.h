// Which processes are a service's.
#pragma once

#include <set>
#include "plugins/lib/process/processes.h"
#include "sdk/cpp/types/app.h"

namespace rehome::runtime {

// Those with one of the ids, and all that descend from them.
std::vector<Process> family_of(const std::vector<ProcessId>& ids, const std::vector<Process>& processes);

// The control groups that were made for one of the main processes.
Result<std::set<std::string>> groups_made_for(const std::vector<ProcessId>& mains);

// In place of the main processes, where the status command names none: those that listen on the instance's
// port or use its data.
Result<std::vector<ProcessId>> likely_mains(const Instance& instance);

// The family, and the rest of those groups.
Result<std::vector<Process>> service_members(const std::vector<ProcessId>& mains,
                                             const std::vector<Process>& processes);

}  // namespace rehome::runtime
