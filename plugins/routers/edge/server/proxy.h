// What all of an edge's connections share, and the ways in which one is served.
#pragma once

#include "plugins/routers/edge/server/upstreams.h"

namespace rehome::edge {

struct Proxy {
  Proxy(Loop& event_loop, Settings given, const Snapshot& snapshot)
      : loop(event_loop),
        settings(std::move(given)),
        dispatcher(loop, settings, snapshot),
        upstreams(loop, settings, dispatcher.table()) {}

  // Counts a visit that goes to another box.
  void note_forwarded(const Visit& visit) {
    ++dispatcher.counters().forwarded;
    dispatcher.table().note_forwarded(visit.host(), Time::now());
  }

  Loop& loop;
  const Settings settings;
  Dispatcher dispatcher;
  Upstreams upstreams;
  bool is_retired = false;  // Another process accepts the connections now.
};

// Serves HTTP until the connection ends. A peer first has to complete the TLS handshake.
Async<> serve_http(Proxy& proxy, SharedStream client, Sender sender);
// Joins the connection to the host's app, wherever that is, as plain TCP. `note` is given if it comes from a
// peer.
Async<> serve_plain(Proxy& proxy, SharedStream client, std::string host, PeerNote note);
// Copies bytes both ways until both sides have finished, and keeps `use` that long. `visit` is given for a
// plain connection, and a pause then waits briefly for the app to answer what it was last sent.
void join_streams(Proxy& proxy, const SharedStream& client, const SharedStream& upstream,
                  const std::shared_ptr<HostUse>& use, const std::shared_ptr<Visit>& visit);

}  // namespace rehome::edge
