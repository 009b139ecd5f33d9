// Evicts a sleeping instance, so that only its copy in the store is kept, and restores it. This file has the
// order of the steps and the writes of the record. The evictor plugin does the work on the data. See
// docs/eviction.md.
#pragma once

#include "core/host/task.h"
#include "sdk/cpp/types/app.h"
#include "sdk/cpp/types/record.h"

namespace rehome {

struct AgentServices;

// Evicts an instance whose note is `settled`, or completes an eviction whose note is `evicted`, which
// includes describing the instance's current variables and timers in the store. Call it without the host's
// lock, and never beside a standby pass or drop_unused_evicted_copies() for that host. It logs why it cannot
// evict. Returns the time until it should be called again.
Result<Duration> evict(Task& task, AgentServices& services, const HostName& host);

// Puts the data of an evicted instance in place, or finds that the eviction never got far, and clears the
// eviction from the record. It then sets the note's phase to `stopped`, and returns the new record. Requires
// the host's lock, and a record that has just been read from the store. After an error, the app must not
// start.
Result<Record> restore_evicted(Task& task, AgentServices& services, const Record& fresh,
                               const Instance& instance);

// Deletes the stored copies that a restore or an abandoned eviction has left. If there is none, it costs one
// listing of a local folder. Call it without the host's lock. Returns the time until it should be called
// again.
Duration drop_unused_evicted_copies(Task& task, AgentServices& services, const HostName& host);

}  // namespace rehome
