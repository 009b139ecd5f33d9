// Which processes are a service's.
#pragma once

#include "plugins/common/processes.h"

namespace rehome::runtime {

// Those with one of the ids, and all that descend from them.
std::vector<Process> family_of(const std::vector<ProcessId>& ids, const std::vector<Process>& processes);

// The family, and the rest of each control group that was made for one of the main processes.
Result<std::vector<Process>> service_members(const std::vector<ProcessId>& mains,
                                             const std::vector<Process>& processes);

}  // namespace rehome::runtime
