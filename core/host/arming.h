// Works out what a wiring can do in a move: which roles are armed, what its stubs skip or stall, and which of
// its plugins are unusable. The agent publishes this in its heartbeat, and `rehome check` prints it.
//
// Any thread may call these functions. They start the plugins that they ask about, and so may block as
// Plugin::readiness does.
#pragma once

#include "core/host/wiring.h"
#include "sdk/cpp/types/fleet.h"

namespace rehome {

// Returns whether `role` is armed, and the missing hooks if it is not. A role is armed when it is wired, and
// so is every hook that it needs, directly or indirectly. A hook whose provider is unusable also counts as
// missing, even an optional one: no move should begin that is bound to be refused half-way.
RoleState arming_of(const Wiring& wiring, const HookInfo& role);
// Returns the state of every role, as the box shows and publishes it. Here a role also counts as unarmed if a
// stub would stall it in every move. The agent still calls such a role, so that a move in flight can go back.
std::map<std::string, RoleState> arming_of_roles(const Wiring& wiring);

// Returns true if a call of `caller` can lead to a call of `hook`, directly or indirectly. Optional calls to
// observers are not followed.
bool may_call(const Wiring& wiring, const HookInfo& caller, std::string_view hook);

// Returns why the app's own `runtime` plugin cannot serve it, or "" if it can or the app names none. Arming
// covers only the runtime that is wired for all apps.
std::string problem_with_runtime(const Wiring& wiring, const App& app);

// Checks that a plugin serves the config entry that binds it to `hook`. `provides` says whether the plugin
// has a given hook. Returns the entry's key, which is a hook or a group, if the plugin does not serve it. Any
// one hook of a group is enough, because the group may have gained hooks since the plugin was written.
std::optional<std::string_view> unserved_entry(std::string_view hook, const Binding& binding,
                                               const std::function<bool(std::string_view)>& provides);

// Returns the names of the plugins that are wired or that the box's config lists.
std::set<std::string> plugins_in_use(const Config& config);

// Starts every plugin in use. Returns a message for each plugin or
// script that cannot serve, and for hooks that need each other in a circle.
Problems wiring_problems(const Wiring& wiring);

// Returns the box's stubs, each with its effect on a move: first those under `hooks:`, in the catalogue's
// order, and then those under `items:`.
std::vector<FleetStub> stubs_of(const Wiring& wiring);

// Returns a stub's name for messages, such as "landing.db" or "item.land of certificate".
std::string stubbed_step(const Stub& stub);

}  // namespace rehome
