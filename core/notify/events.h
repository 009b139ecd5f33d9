// The event log, and the outbox in which events wait until `log_event` has taken them.
#pragma once

#include "sdk/cpp/plugin/context.h"
#include "sdk/cpp/types/record.h"
#include "sdk/internal/box/disk.h"

namespace rehome {

// For the agent, which must not wait for an observer. `flush_events` delivers it.
void queue_event(Context& context, const Disk& disk, const Event& event);
// For commands: delivers it now, or else queues it.
void announce_event(Context& context, const Disk& disk, const Event& event);
// Says whether the outbox is now empty.
bool flush_events(Context& context, const Disk& disk);

// The events of the record's own history that the log in the store does not have.
Result<std::vector<Event>> unlogged_events(Context& context, const Record& record);
// All of this incarnation's, oldest first.
Result<std::vector<Event>> read_events(Context& context, const Record& record);

}  // namespace rehome
