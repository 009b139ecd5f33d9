// Firing an instance's timers.
#pragma once

#include "sdk/cpp/plugin/context.h"
#include "sdk/cpp/types/app.h"

namespace rehome {

// Fires each timer that is due, once however many times were missed, and gives the time until the next.
// A timer's next due time is stored before its request is sent, so no firing is ever repeated, here or on
// another box. Call it under the host's lock. Cancelling `context` ends it between two timers, and the
// requests themselves run in `firing`. `hold` is the row's.
Result<std::optional<Duration>> fire_due_timers(Context& context, Context& firing, const Instance& instance,
                                                const std::string& hold);

}  // namespace rehome
