// Fires an instance's timers, for InstanceSupervisor.
#pragma once

#include "core/host/task.h"
#include "sdk/cpp/types/app.h"

namespace rehome {

struct FiredTimers {
  bool any = false;
  Duration time_to_next = Task::no_deadline;
  Status unschedulable;  // Why a timer was left unfired, as when this box lacks its time zone.
};

// Fires each timer that is due, once however many times were missed. A timer's next due time is stored before
// its request is sent, so no firing is ever repeated, here or on another box. Requires the host's lock.
// `hold` is the row's hold.
//
// Cancelling `task` ends it between two timers, and never a request. A move waits for the host's lock, and so
// for the request, before it stops the app.
Result<FiredTimers> fire_due_timers(Task& task, const Instance& instance, const std::string& hold);

}  // namespace rehome
