// The router on a simulated box, and the clients whose requests pass it. It decides by the real edge's route
// table. The sockets and the queue of held requests are simulated.
#pragma once

#include "plugins/routers/edge/rules/route_table.h"
#include "sdk/cpp/plugin/provider.h"
#include "tests/sim/box.h"

namespace rehome::sim {

// As the real process does, it outlives the agent. Its address is woken whenever a route may have changed.
struct Edge {
  explicit Edge(const Box& box);

  edge::RouteTable table;
  int visits = 0;     // Requests that are held, forwarded or with the app.
  int held = 0;       // Those that wait here.
  int in_flight = 0;  // Those that this box's app has.
};

void provide_router(Provider& provider);

// The edge plugin's part in the agent. It starts an edge if none runs, and asks for a wake if a held request
// needs one. Returns the time until it must be called again.
Duration tend_edge(Context& context, Box& box);
// Ends the box's edge, and with it the requests that it has.
void kill_edge(Box& box);

// A new client sends one write through that box's edge, on which the app works for `work`. It never gives up
// while the request is held. The judge hears how it ends.
void send_request(Box& entry, Micros work);

}  // namespace rehome::sim
