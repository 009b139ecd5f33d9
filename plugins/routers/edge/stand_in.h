// Gets the edge the sockets with which it stands in on an app's own port. The plugin does this, because the
// edge has no privileges.
#pragma once

#include "plugins/routers/edge/processes.h"

namespace rehome::edge {

// Before the app stops: notes the addresses on which it listens, and gives the edge a copy of each socket.
// The sockets then stay open when the app exits, and no connection is refused. If this user may not copy
// them, the edge gets new ones after the stop. It does nothing if the app does not listen.
Status prepare_stand_in(const Path& folder, const MoveMoment& moment);
// After the app has stopped: has the edge accept connections on those addresses.
Status begin_stand_in(const Path& folder, const HostName& host);
// Binds the addresses of active stand-ins for which the edge has no socket.
Status bind_stand_ins(const EdgeProcesses& processes, const EdgeProcesses::Current& current);

}  // namespace rehome::edge
