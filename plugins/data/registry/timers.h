// The queries behind the registry's hooks for timers. They are run like those of tables.h.
#pragma once

#include "plugins/data/registry/sql.h"
#include "sdk/cpp/hooks/registry.h"

namespace rehome::registry {

Result<Timers> timers_of(const Connection& db, const HostRequest& request);
Status put_timer(const Connection& db, const PutTimerRequest& request);
Status remove_timer(const Connection& db, const RemoveTimerRequest& request);
Status reschedule_timer(const Connection& db, const RescheduleRequest& request);
Status load_timers(const Connection& db, const LoadTimersRequest& request);

// Deletes all timers of the host, and leaves its row as it is.
Status delete_timers(const Connection& db, const HostName& host);

}  // namespace rehome::registry
