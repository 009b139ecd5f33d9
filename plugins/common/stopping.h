// Stopping an instance, and proving it.
#pragma once

#include "sdk/model/context.h"
#include "sdk/model/hooks/roles.h"
#include "sdk/model/hooks/runtime.h"

namespace rehome {

Status fence(Context& context, const Instance& instance);

// rehome's own reader is no stray.
Result<StopEvidence> stop_evidence(Context& context, const Instance& instance);
// The evidence, after a stop if any of the app's processes is left.
Result<StopEvidence> stop_what_survives(Context& context, const Instance& instance);

// Waits, naming the processes, unless the evidence proves the stop.
Status require_stop(const StopEvidence& evidence);
// The same for a role: says whether it does, and otherwise gives `answer` its reason, and a page for a stray.
bool explain_stop(const StopEvidence& evidence, const BoxName& box, RoleAnswer& answer);

// Waits until the stop is proven.
Status fence_and_stop(Context& context, const Instance& instance);

}  // namespace rehome
