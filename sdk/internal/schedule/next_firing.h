// When a timer fires next, whether it has an interval or a cron expression.
#pragma once

#include "sdk/cpp/hooks/registry.h"

namespace rehome {

// Returns the timer's first scheduled time after `now`, or after its due time if the clock has gone back.
// Fails for a cron timer whose time zone this box lacks. That timer must then not fire.
Result<Time> next_firing(const Timer& timer, Time now);

}  // namespace rehome
