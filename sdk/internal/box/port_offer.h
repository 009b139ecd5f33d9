// The step around an app's stop that lets the router listen on the app's port in its place. Moves, restarts
// and upgrades share it.
#pragma once

#include "sdk/cpp/hooks/routes.h"
#include "sdk/cpp/plugin/context.h"

namespace rehome {

// Call it before the app is stopped, and again with `is_stopped` afterwards. A failure is only logged.
inline void offer_port(Context& context, const MoveMoment& moment, bool is_stopped) {
  if (const Status offered = context.call_if_wired(hooks::route_stand_in, {moment, is_stopped}); !offered)
    context.log(Level::warning, text("{}: route.stand_in: {}", moment.host, offered.error()));
}

}  // namespace rehome
