// The hooks with which a router follows instances outside the three steps of a move, which observers.h has. A
// router may leave any of them out. See docs/routing.md.
#pragma once

#include "sdk/cpp/hooks/observers.h"
#include "sdk/cpp/types/app.h"
#include "sdk/cpp/types/fleet.h"

namespace rehome {

// What a router needs to know about one host.
struct HostRoute {
  HostName host;
  AppName app;
  Incarnation incarnation;
  // The record's revision. It is 0 if the agent has not been able to read the record. The next four fields
  // then assume that this box holds the instance, which it has a row for.
  int64_t revision = 0;
  int64_t generation = 0;
  BoxName holder;
  Wish wish = Wish::running;
  State state = State::none;
  int64_t port = 0;       // The instance's port on this box, or 0 if it has none here.
  bool row_held = false;  // A move holds the instance's row on this box.
  bool starting = false;  // The agent has started the app, and its first health check has not ended.
  bool asleep = false;    // The app is stopped until a request or a timer wakes it. See sleep.h.
  // Set from a failed wake until the app is healthy: when a request may next wake it.
  std::optional<Time> retry_wake_at;
  REHOME_FIELDS(host, app, incarnation, revision, generation, holder, wish, state, port, row_held, starting,
                asleep, retry_wake_at)
  bool operator==(const HostRoute&) const = default;
};

struct RouteUpdate {
  std::vector<HostRoute> routes;
  bool complete = false;  // `routes` has every host of the deployment.
  // In a deployment of over 2,000 hosts, all hosts are sent in several updates, none of which is `complete`.
  // This marks the last of them.
  bool completes = false;
  std::map<std::string, SleepRules> sleep;  // By name: every app whose instances sleep on this box.
  REHOME_FIELDS(routes, complete, completes, sleep)
};

struct RouteCheck {
  MoveMoment moment;
  PortRange ports;  // The app's ports on this box.
  REHOME_FIELDS(moment, ports)
};

// An instance's port on this box.
struct HostPort {
  HostName host;
  int64_t port = 0;
  REHOME_FIELDS(host, port)
};

struct StandInRequest {
  MoveMoment moment;
  bool stopped = false;  // False before the app is stopped, and true once it has been.
  REHOME_FIELDS(moment, stopped)
};

struct RouterStatus {
  PublishedRouter published;        // Goes into the box's fleet entry.
  std::vector<HostPort> stand_ins;  // The apps' ports that the router listens on in their place.
  std::string problem;              // Why the router does not serve, as a sentence. Empty if it does.
  std::string metrics;              // In Prometheus's text format.
  REHOME_FIELDS(published, stand_ins, problem, metrics)
};

namespace hooks {

// Updates arrive in order, but independently of the other hooks. After an error the hosts are sent again.
inline constexpr Hook<RouteUpdate> route_update{
    "route.update", trait::leaf | trait::by_name,
    "Receives the hosts whose record, row or app has changed. The agent sends all of them when it starts, "
    "after a reload, and after resend_routes."};

inline constexpr Hook<RouteCheck> route_check{
    "route.check", trait::by_name,
    "Tests that requests could follow a move. Both boxes call it, also in a dry run, and the app is not "
    "stopped until it is ok."};

inline constexpr Hook<HostPort> route_claim_port{
    "route.claim_port", trait::leaf | trait::by_name,
    "Is called before each start of an app that has a port. Once it is ok, the router does not listen on "
    "that port in the app's place, and sends no other host's requests there. Fails with conflict if it needs "
    "the port for another host."};

// Its error is only logged.
inline constexpr Hook<StandInRequest> route_stand_in{
    "route.stand_in", trait::leaf | trait::by_name,
    "Lets the router listen on the app's port in its place. A move calls it between route.pause and the "
    "stop, and again afterwards."};

inline constexpr Hook<Nothing, RouterStatus> route_status{
    "route.status", trait::leaf | trait::by_name,
    "Returns the state of this box's router. It must be cheap, and must not call the store."};

// The agent serves it, and returns at once.
inline constexpr Hook<Nothing> resend_routes{"resend_routes", trait::seam,
                                             "Asks the agent to send every host to route.update again."};

}  // namespace hooks
}  // namespace rehome
