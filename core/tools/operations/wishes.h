// Starts, stops or deletes an instance, for the command line and the console.
#pragma once

#include "core/host/task.h"
#include "core/protocol/refusal.h"
#include "sdk/cpp/types/record.h"

namespace rehome {

// Writes the wish into the instance's record, and returns that without waiting for the holder to act on it.
// Refuses during a move, except to start or stop the app of an offline move that is open.
Refusable<Record> change_wish(Task& task, const HostName& host, Wish wish);

// The same with Wish::running. If the instance may be asleep, that write also asks the holder to wake it, as
// request_restart() does.
Refusable<Record> start_and_wake(Task& task, const HostName& host, const std::string& requested_by);

}  // namespace rehome
