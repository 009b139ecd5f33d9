// This box's stubs, and what each does to a move.
#pragma once

#include "core/host/wiring.h"
#include "sdk/cpp/types/fleet.h"

namespace rehome {

// Returns the stubs under `hooks:` in the catalogue's order, and then those under `items:`.
std::vector<FleetStub> stubs_of(const Wiring& wiring);

// Returns "landing.db", or "item.land of certificate".
std::string stubbed_step(const Stub& stub);

}  // namespace rehome
