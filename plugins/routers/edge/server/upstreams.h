// Connections to the apps on this box and to other boxes' edges, and the idle ones that are kept for reuse.
#pragma once

#include <set>

#include "plugins/routers/edge/server/dispatcher.h"

namespace rehome::edge {

class Upstreams {
 public:
  // `table` must outlive it.
  Upstreams(Loop& loop, const Settings& settings, const RouteTable& table);

  // Whether the settings had a usable identity.
  bool has_identity() const { return tls_ != nullptr; }
  // Completes the handshake with an edge that has connected. Returns false unless it has proven its key.
  Async<bool> accept_peer(Stream& stream) const;
  // Opens a connection to the visit's destination. Returns null if that does not take one.
  Async<SharedStream> connect(const Visit& visit);
  // Makes one request of the peer. Returns a clause that says what went wrong, or an empty string.
  Async<std::string> try_peer(Peer peer);

  // Returns an idle connection to the visit's destination, or null. An app may close one at any moment, so it
  // gets a request that must not be repeated only on a new connection.
  SharedStream reuse(const Visit& visit, bool is_repeatable);
  // Keeps the connection for reuse, if its destination is still the host's.
  void keep(const Visit& visit, SharedStream stream);
  // Closes the idle connections that are too old, or whose app is about to stop.
  void sweep();

  void want_peer(const BoxName& box) {
    if (box != BoxName()) wanted_peers_.insert(box);
  }
  News take_news();

 private:
  struct Idle {
    SharedStream stream;
    Clock::time_point since;
  };
  struct Connected {
    SharedStream stream;
    std::string problem;
  };
  using Pool = std::vector<Idle>;  // Oldest first.

  Async<Connected> connect_to_peer(Peer peer);
  Pool& pool_of(const Visit& visit);

  Loop& loop_;
  const RouteTable& table_;
  Duration peer_patience_;
  std::unique_ptr<SSL_CTX, void (*)(SSL_CTX*)> tls_;
  std::unordered_map<std::string, Pool> app_pools_;  // By host.
  std::map<BoxName, Pool> peer_pools_;
  std::map<BoxName, std::string> preferred_;  // The address at which each peer last answered.
  std::set<BoxName> wanted_peers_;
  std::map<BoxName, std::string> peer_problems_;  // The last that was reported for each.
  std::vector<std::string> warnings_;
};

}  // namespace rehome::edge
