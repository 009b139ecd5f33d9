// Starts, stops or deletes an instance, for the command line and the console.
#pragma once

#include "core/host/task.h"
#include "core/protocol/refusal.h"
#include "sdk/cpp/types/record.h"

namespace rehome {

// Writes the wish into the instance's record, and returns that without waiting for the holder to act on it.
// Refuses during a move, except to start or stop the app of an offline move that is open.
Refusable<Record> change_wish(Task& task, const HostName& host, Wish wish);

}  // namespace rehome
