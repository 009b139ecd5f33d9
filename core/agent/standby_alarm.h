// Pages when an instance's standby copy is overdue.
#pragma once

#include "core/agent/station.h"

namespace rehome {

// Raises `standby-overdue` for each copy that is, and resolves it for each that no longer is. A copy pauses
// while its instance moves, so one that is in a move by `records` is left as it is. It never calls the store.
void page_overdue_copies(Task& task, Station& station, const std::map<HostName, Record>& records);

}  // namespace rehome
