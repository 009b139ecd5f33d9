// Delivers events to the `log_event` hook, and reads the event log back from the store. An event describes
// one transition of a move. Whoever wrote the transition delivers it: an agent or a command.
//
// An event that is not delivered yet waits as a file in data_dir. The hook may get an event twice. An event
// that is lost in a crash is still in the record's history, where `unlogged_events` finds it.
#pragma once

#include "sdk/cpp/plugin/context.h"
#include "sdk/cpp/types/record.h"
#include "sdk/internal/box/disk.h"

namespace rehome {

// Writes the event durably to the queue, for `flush_events` to deliver. The agent uses this so that it never
// waits for the hook. Does nothing if `log_event` is not wired. An error is only logged.
void queue_event(Context& context, const Disk& disk, const Event& event);

// Calls the hook now, and queues the event only if that fails. Commands use this.
void announce_event(Context& context, const Disk& disk, const Event& event);

// Delivers the queued events and removes their files. Returns false at the first failure, and the caller
// should then try again later. A corrupt file is logged and left in place, and does not count as a failure.
bool flush_events(Context& context, const Disk& disk);

// Returns the events in the record's history that the log in the store does not have.
Result<std::vector<Event>> unlogged_events(Context& context, const Record& record);

// Returns all events of the record's incarnation, from the log and from the record's history, oldest first.
Result<std::vector<Event>> read_events(Context& context, const Record& record);

}  // namespace rehome
