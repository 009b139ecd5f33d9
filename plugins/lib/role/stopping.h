// How a role reports on the proof of a stop.
#pragma once

#include "sdk/cpp/hooks/roles.h"
#include "sdk/internal/box/stop_proof.h"

namespace rehome {

// Says whether the evidence proves the stop. Otherwise it gives `answer` its reason, and a page for a stray.
bool explain_stop(const StopEvidence& evidence, const BoxName& box, RoleAnswer& answer);

}  // namespace rehome
