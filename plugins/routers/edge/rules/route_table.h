// Decides where a request goes, from what the agent has told the edge. It does no I/O.
#pragma once

#include <set>
#include <unordered_map>

#include "plugins/routers/edge/messages.h"

namespace rehome::edge {

struct Destination {
  // `asleep` is only for a request that must not wake the app. Any other is held.
  enum class Kind { app, peer, hold, unknown, stopped, no_path, asleep, wake_failed };
  Kind kind = Kind::hold;
  int64_t port = 0;      // For `app`: its port on this box.
  BoxName peer;          // For `peer` and `no_path`: the holder.
  int64_t revision = 0;  // For `peer`: the revision of the record that says so.
};

// Not thread-safe.
class RouteTable {
 public:
  // Stand-ins for apps that `settings` does not list are dropped.
  RouteTable(const Settings& settings, const Snapshot& snapshot);

  // `known_to_sender` is the revision on which another edge has forwarded the request, or 0. A request is
  // forwarded again only on a higher revision, so it cannot go round in a circle. It is held until then.
  Destination destination(const std::string& host, int64_t known_to_sender = 0, bool may_wake = true) const;

  // Whether the port is still that host's, even if it is paused.
  bool has_port(const std::string& host, int64_t port) const;

  void update(const RouteUpdate& update);
  void pause(const MoveMoment& moment);
  void point(const MoveMoment& moment);
  void resume(const MoveMoment& moment);
  void claim_port(const HostPort& claim);
  void set_stand_in(const StandIn& stand_in) { stand_ins_.insert_or_assign(stand_in.port, stand_in); }
  void set_peer(const Peer& peer) { peers_[peer.box] = peer.addresses; }
  // Stops waiting for health checks, as no agent is left to make them. Returns whether there were any.
  bool forget_starts();
  void note_forwarded(const std::string& host, Time at);

  // Returns the rules of the host's app, or null if that does not sleep on this box.
  const SleepRules* sleep_rules_of(const std::string& host) const;
  // Whether the host's held requests wait for nothing but a wake.
  bool needs_wake(const std::string& host) const;
  // Returns how long a client should wait after a failed wake.
  Duration time_to_next_wake(const std::string& host) const;
  // `at` is on the monotonic clock, as is `now` below.
  void note_used(const std::string& host, Duration at);
  // Nothing wakes while the agent is away.
  void set_agent_away(bool is_away) { is_agent_away_ = is_away; }
  std::vector<AwakeLease> leases() const;
  // Returns false if the app is not running here, or is being put to sleep.
  bool set_lease(const AwakeLease& lease);
  // For a host that has no request in flight: marks it as asleep, if it has been idle for long enough.
  DozeAnswer doze(const DozeRequest& request, Duration now);

  bool has_route(const std::string& host) const { return routes_.contains(host); }
  const std::map<int64_t, StandIn>& stand_ins() const { return stand_ins_; }
  // Returns null if the box has not been looked up.
  const std::vector<std::string>* addresses_of(const BoxName& box) const;
  // Returns the boxes that hold a host, and have not been looked up.
  std::vector<BoxName> holders_without_address() const;
  std::vector<Peer> peers() const;
  SavedState saved_state() const;
  // Leaves the counters and the listeners empty.
  Snapshot snapshot(const SnapshotRequest& request = {}) const;

 private:
  void update_one(const HostRoute& told);
  Route& route_of(const MoveMoment& moment);
  void give_port(Route& route, int64_t port);
  void end_stand_in(const HostName& host, bool even_if_active);
  Destination way_to_holder(const Route& route, int64_t known_to_sender) const;
  Destination way_to_sleeper(const Route& route, bool may_wake) const;
  bool is_apps_port(const Route& route) const;

  BoxName box_;
  std::vector<int64_t> own_ports_;  // Those of `listen` and `peer_listen`.
  std::unordered_map<std::string, Route> routes_;
  bool is_complete_;
  std::map<int64_t, HostName> users_;  // By port: the one host whose route has it.
  // By port: the host whose app was last started there. An update that was under way cannot override it.
  std::map<int64_t, HostName> claims_;
  std::map<int64_t, StandIn> stand_ins_;  // By port.
  std::set<BoxName> holders_;             // Every other box that a route has named.
  std::map<BoxName, std::vector<std::string>> peers_;
  std::unordered_map<std::string, Time> forwarded_;
  std::map<std::string, SleepRules> sleep_;  // By app.
  std::map<HostName, Time> leases_;
  std::optional<Duration> lost_use_at_;
  bool is_agent_away_ = false;
};

}  // namespace rehome::edge
