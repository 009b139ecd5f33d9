// The hooks with which a router lets idle instances sleep. The router knows whether an instance is idle, and
// holds its requests while it sleeps. The agent stops and starts the app. See docs/sleep.md.
#pragma once

#include "sdk/cpp/hooks/registry.h"

namespace rehome {

struct DozeRequest {
  HostName host;
  // The time for which the host must have had no request. Zero asks only that none is in flight.
  Duration idle_for = 0ms;
  // The operator has asked for it, so neither a stream nor the app's lease keeps the instance awake.
  bool forced = false;
  REHOME_FIELDS(host, idle_for, forced)
};

struct DozeAnswer {
  bool is_holding = false;  // The host is idle, and its requests are held from now on.
  Duration retry_in = 0ms;  // If not: the earliest time at which it could be idle.
  REHOME_FIELDS(is_holding, retry_in)
};

struct AwakeUrl {
  std::string url;  // A secret of that instance.
  REHOME_FIELDS(url)
};

struct WakeRequest {
  std::vector<HostName> hosts;  // The host whose request has waited longest is first.
  REHOME_FIELDS(hosts)
};

// The variable in which an app gets its AwakeUrl.
constexpr const char* awake_url_variable = "REHOME_AWAKE_URL";

namespace hooks {

// No route.update is under way during the call. The next update of the host says whether it is asleep.
inline constexpr Hook<DozeRequest, DozeAnswer> route_doze{
    "route.doze", trait::leaf | trait::by_name,
    "If the host is idle, treats it as asleep from that moment, so that no request reaches the app while it "
    "stops. A box on which this is off lets no instance sleep."};

inline constexpr Hook<HostRequest, AwakeUrl> route_awake_url{
    "route.awake_url", trait::leaf | trait::by_name,
    "Returns the URL at which the app of that host, and no other, can keep itself awake."};

// The agent serves it, and returns at once. The router learns the result from route.update.
inline constexpr Hook<WakeRequest> wake{
    "wake", trait::seam,
    "Asks the agent to start sleeping instances for which requests are waiting. It may be repeated."};

}  // namespace hooks
}  // namespace rehome
