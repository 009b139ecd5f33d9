// Lands an instance that slept on the source, so that it sleeps here too. See docs/drain.md.
//
// Each function takes the request of a pass in a move. `since` and `build` are the seal's `asleep_since` and
// `build`.
#pragma once

#include "sdk/cpp/hooks/roles.h"
#include "sdk/cpp/plugin/context.h"

namespace rehome::landing {

// Returns whether the app has `sleep` here, and this box has a router that could wake it.
bool can_sleep_here(const Call& call, const App& app);

bool arrives_asleep(const Call& call, const RoleRequest& request, const std::optional<Time>& since);

// Returns whether a live move may commit without starting the app.
bool may_skip_probe(const Call& call, const RoleRequest& request, const std::optional<Time>& since,
                    const std::string& build);

// Waits until the instance's row has a port, if its app needs one. The item `row` takes one when it is free.
Status await_port(Call& call, const Instance& instance);

// Takes the lease, which a wake expects to have, and writes the sleep note. Call it after the marker is
// written and before the row's hold is released. It can be repeated.
Status leave_asleep(Call& call, const RoleRequest& request, Time since);

}  // namespace rehome::landing
