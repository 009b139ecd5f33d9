// Which roles this box can play.
#pragma once

#include "core/host/wiring.h"
#include "sdk/cpp/types/fleet.h"

namespace rehome {

// A role is armed when it is wired, and so is every hook that it needs, however indirectly. A hook whose
// provider cannot be used counts as missing too, even one that the role could do without if it were off:
// no move should begin that is bound to be refused half-way.
RoleState arming_of(const Wiring& wiring, const HookInfo& role);
// Returns the states that the box shows and publishes. Here a role also counts as unarmed when a stub would
// stall it in every move. The agent still calls such a role, so that a move in flight can go back.
std::map<std::string, RoleState> arming_of_roles(const Wiring& wiring);

// Whether a call of `caller` can lead to one of `hook`, however indirectly. Observers are left out.
bool may_call(const Wiring& wiring, const HookInfo& caller, std::string_view hook);

// Why the app's own runtime cannot serve it, or "". Arming looks only at the one that is wired for every app.
std::string problem_with_runtime(const Wiring& wiring, const App& app);

std::optional<std::string_view> unserved_entry(std::string_view hook, const Binding& binding,
                                               const std::function<bool(std::string_view)>& provides);

// Starts every plugin in use, and says of each that cannot serve why not.
Problems wiring_problems(const Wiring& wiring);

// Returns the stubs under `hooks:` in the catalogue's order, and then those under `items:`.
std::vector<FleetStub> stubs_of(const Wiring& wiring);

// Returns "landing.db", or "item.land of certificate".
std::string stubbed_step(const Stub& stub);

}  // namespace rehome
