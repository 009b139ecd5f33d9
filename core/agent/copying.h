// Having an instance's standby copy kept, beside its keeper and without its lock.
#pragma once

#include "core/agent/station.h"

namespace rehome {

// Gives the time until the next turn, if one is needed before the record changes. An instance that has no
// replication, and had none here, costs no request to the store.
Duration keep_standby_copy(Task& task, Station& station, const HostName& host);

}  // namespace rehome
