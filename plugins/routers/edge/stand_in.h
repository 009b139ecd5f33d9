// Gets the edge the sockets with which it stands in on an app's own port, and takes them away again. The
// plugin does this, because the edge has no privileges.
#pragma once

#include "plugins/routers/edge/processes.h"
#include "plugins/routers/edge/supervisor.h"

namespace rehome::edge {

// These two save the stand-in themselves, so it outlasts an edge that dies meanwhile.

// Before the app stops: notes the addresses on which it listens. If it can, it also diverts new connections
// to the edge and waits for those that the app has. It does nothing if the app does not listen.
Status prepare_stand_in(const Context& context, const Edge& edge, const MoveMoment& moment);
// After the app has stopped: has the edge accept connections on those addresses.
Status begin_stand_in(const Edge& edge, const HostName& host);

// Returns the error for another instance that needs the stand-in's port.
inline Failure port_is_stood_in(const BoxName& box, const StandIn& stand_in) {
  return failure(Code::conflict,
                 "the edge on box {} stands in for {} on port {}; take app {} out of `stand_in` there once "
                 "no client needs that",
                 box, stand_in.host, stand_in.port, stand_in.app);
}

// Binds the addresses of active stand-ins for which the edge has no socket.
Status bind_stand_ins(const EdgeProcesses& processes, const EdgeProcesses::Current& current);
// Implements route.claim_port.
Status claim_port(Call& call, const HostPort& claim);

}  // namespace rehome::edge
