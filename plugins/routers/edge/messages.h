// What the edge plugin, in the agent, and the process rehome-edge say to each other over the process's
// control socket. After an upgrade the two may be of different releases, so fields are only ever added.
#pragma once

#include "sdk/cpp/hooks/routes.h"
#include "sdk/cpp/hooks/sleep.h"

namespace rehome::edge {

// What an edge needs for TLS with its peers, in PEM. Only `key` is secret.
struct Identity {
  std::string authority;
  std::string certificate;
  std::string key;
  REHOME_FIELDS(authority, certificate, key)
};

// A process keeps its settings for life. To change them, another process takes over.
struct Settings {
  BoxName box;
  std::string listen;
  std::string peer_listen;
  std::vector<std::string> trusted_proxies;
  std::vector<AppName> stand_in;
  Duration hold{};
  Duration client_timeout{};
  int64_t max_held = 0;
  Identity identity;
  std::string program;       // Identifies the file that the process was started from, and its user.
  std::string lease_secret;  // Each app's token for keeping itself awake derives from it.
  REHOME_FIELDS(box, listen, peer_listen, trusted_proxies, stand_in, hold, client_timeout, max_held, identity,
                program, lease_secret)
};

// What the edge knows about one host.
struct Route {
  HostName host;
  std::string incarnation;
  BoxName holder;
  int64_t generation = 0;
  int64_t revision = 0;  // Of the newest record that the edge has been told of.
  Wish wish = Wish::running;
  int64_t port = 0;  // On this box.
  bool moving = false;
  bool paused = false;
  bool starting = false;
  bool asleep = false;
  std::optional<Time> retry_wake_at;  // As in HostRoute.
  std::string app;
  std::optional<Duration> used_at;  // When its last request ended, on the monotonic clock.
  REHOME_FIELDS(host, incarnation, holder, generation, revision, wish, port, moving, paused, starting, asleep,
                retry_wake_at, app, used_at)
};

// The clock is the same for all processes of one boot.
inline Duration monotonic_now() {
  return std::chrono::duration_cast<Duration>(std::chrono::steady_clock::now().time_since_epoch());
}

constexpr Duration longest_awake_lease = 1h;

// An app has asked not to be put to sleep before `until`.
struct AwakeLease {
  HostName host;
  Time until;
  REHOME_FIELDS(host, until)
};

// An app's port on which the edge listens in its place, or is about to.
struct StandIn {
  HostName host;
  AppName app;
  int64_t port = 0;
  std::vector<std::string> addresses;  // Each IP:PORT that the app listened on.
  bool active = false;                 // The app has stopped.
  REHOME_FIELDS(host, app, port, addresses, active)
};

// How to reach another box's edge.
struct Peer {
  BoxName box;
  std::vector<std::string> addresses;  // Each as IP:PORT. Empty if that box takes no peers.
  REHOME_FIELDS(box, addresses)
};

struct Counters {
  int64_t requests = 0;
  int64_t held = 0;  // Requests that have been held, and no longer are.
  int64_t held_us = 0;
  int64_t forwarded = 0;
  std::map<std::string, int64_t> errors;  // By kind.
  REHOME_FIELDS(requests, held, held_us, forwarded, errors)
};

// What the plugin keeps on disk, for the next process.
struct SavedState {
  static constexpr int64_t format = 1;
  std::vector<StandIn> stand_ins;
  std::vector<ForwardedHost> forwarded;
  std::vector<Peer> peers;  // So that a new process can forward while the store is out of reach.
  std::vector<AwakeLease> leases;
  REHOME_FIELDS(stand_ins, forwarded, peers, leases)
};

// All that a process passes to its successor. The listening sockets travel with it.
struct Snapshot {
  SavedState saved;
  std::vector<Route> routes;
  bool complete = false;  // `routes` has every host.
  std::vector<HostPort> claims;
  Counters counters;
  std::vector<std::string> listeners;  // The address of each socket.
  std::map<std::string, SleepRules> sleep;
  // When an earlier process was found dead, on the monotonic clock. Any host may have been in use until then.
  std::optional<Duration> lost_use_at;
  REHOME_FIELDS(saved, routes, complete, claims, counters, listeners, sleep, lost_use_at)
};

struct SnapshotRequest {
  bool without_routes = false;  // The caller only wants the sockets.
  REHOME_FIELDS(without_routes)
};

struct Start {
  Settings settings;
  Snapshot snapshot;
  REHOME_FIELDS(settings, snapshot)
};

struct EdgeStatus {
  bool accepting = false;  // It has been started, and has not been retired.
  std::string settings;    // A digest of them.
  std::vector<StandIn> stand_ins;
  std::vector<std::string> listeners;
  int64_t held = 0;
  Counters counters;
  std::vector<Peer> peers;
  std::vector<AwakeLease> leases;
  REHOME_FIELDS(accepting, settings, stand_ins, listeners, held, counters, peers, leases)
};

// What has come up since the plugin last asked.
struct News {
  std::vector<BoxName> wanted_peers;  // Boxes whose address is unknown, or has not answered.
  std::vector<std::string> warnings;
  std::vector<HostName> wanted_wakes;  // As in WakeRequest. They are named until they no longer sleep.
  REHOME_FIELDS(wanted_peers, warnings, wanted_wakes)
};

struct InFlightQuery {
  HostName host;
  Duration older_than{};
  REHOME_FIELDS(host, older_than)
};

// The sockets travel with it.
struct StandInSockets {
  StandIn stand_in;
  std::vector<std::string> listeners;  // The address of each socket.
  REHOME_FIELDS(stand_in, listeners)
};

struct PeerTrial {
  std::string id;
  Peer peer;
  REHOME_FIELDS(id, peer)
};

// A request to the process, with the types of its arguments and its answer.
template <class Args, class Answer = Nothing>
struct Verb {
  const char* name;
};

namespace verbs {

inline constexpr Verb<Start> start{"start"};
inline constexpr Verb<SnapshotRequest, Snapshot> snapshot{"snapshot"};
// Closes the listening sockets. The process ends with its last connection.
inline constexpr Verb<Nothing> retire{"retire"};
inline constexpr Verb<Nothing, EdgeStatus> status{"status"};
inline constexpr Verb<Nothing, News> news{"news"};
inline constexpr Verb<Nothing, SavedState> saved_state{"saved_state"};
inline constexpr Verb<RouteUpdate> update{"update"};
inline constexpr Verb<MoveMoment> pause{"pause"};
inline constexpr Verb<MoveMoment> point{"point"};
inline constexpr Verb<MoveMoment> resume{"resume"};
inline constexpr Verb<HostPort> claim_port{"claim_port"};
// Counts the host's requests that its app here is working on.
inline constexpr Verb<InFlightQuery, int64_t> in_flight{"in_flight"};
inline constexpr Verb<DozeRequest, DozeAnswer> doze{"doze"};
// Passes an eventfd, which the process signals when a request waits for a sleeping host.
inline constexpr Verb<Nothing> doorbell{"doorbell"};
inline constexpr Verb<StandInSockets> stand_in{"stand_in"};
inline constexpr Verb<Peer> set_peer{"set_peer"};
// Begins the trial of that id, or returns its outcome once there is one: a problem, or an empty string.
inline constexpr Verb<PeerTrial, std::optional<std::string>> try_peer{"try_peer"};

}  // namespace verbs

struct ControlRequest {
  std::string verb;
  Value args;
  REHOME_FIELDS(verb, args)
};

struct ControlReply {
  std::string error;
  Value answer;
  REHOME_FIELDS(error, answer)
};

inline std::string digest_of(const Settings& settings) { return sha256(to_json(encode(settings))).str(); }

}  // namespace rehome::edge
