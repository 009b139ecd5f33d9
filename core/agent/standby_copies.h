// Having an instance's standby copy kept, beside its supervisor and without its lock.
#pragma once

#include "core/agent/agent_services.h"

namespace rehome {

// Gives the time until the next turn, if one is needed before the record changes. An instance that has no
// replication, and had none here, costs no request to the store.
Duration update_standby_copy(Task& task, AgentServices& services, const HostName& host);

// Raises `standby-overdue` for each copy that is, and resolves it for each that no longer is. A copy pauses
// while its instance moves, so one that is in a move by `records` is left as it is. It never calls the store.
void page_overdue_copies(Task& task, AgentServices& services, const std::map<HostName, Record>& records);

}  // namespace rehome
