#include "plugins/routers/edge/peers.h"

#include <thread>

#include "plugins/routers/edge/address.h"
#include "plugins/routers/edge/stand_in.h"
#include "sdk/internal/store/fleet_entries.h"

namespace rehome::edge {
namespace {

// An edge that has just died is restarted well within this time.
constexpr Duration path_patience = 3s;

// Returns an empty string if the box takes no peers.
Result<std::string> published_address(Context& context, const BoxName& box) {
  const std::optional<FleetEntry> entry = TRY(read_fleet_entry(context, box));
  return entry && entry->router ? entry->router->address : "";
}

Result<Peer> announce_peer(const Path& folder, const BoxName& box, const std::string& address) {
  const Peer peer{box, address.empty() ? std::vector<std::string>() : TRY(resolve(address))};
  TRY(TRY(EdgeProcesses::open(folder)).ask_all(verbs::set_peer, peer));
  return peer;
}

Result<EdgeProcesses::Current> running_edge(const EdgeProcesses& processes, const BoxName& box) {
  if (std::optional<EdgeProcesses::Current> current = TRY(processes.current())) return *current;
  return waiting(Code::unavailable, "the edge on box {} does not run; its agent's log says why", box);
}

// Returns the outcome of the trial, or nothing while it goes on.
Result<std::optional<std::string>> poll_trial(const Path& folder, const BoxName& box,
                                              const PeerTrial& trial) {
  const EdgeProcesses processes = TRY(EdgeProcesses::open(folder));
  const Path socket = TRY(running_edge(processes, box)).socket;
  return TRY(processes.ask(socket, verbs::try_peer, trial)).value_or(std::nullopt);
}

Status try_path(Context& context, const Path& folder, const BoxName& here, const BoxName& other,
                const std::string& address) {
  const PeerTrial trial{random_id(""), TRY(announce_peer(folder, other, address))};
  std::optional<std::string> problem;
  while (!(problem = TRY(poll_trial(folder, here, trial)))) {
    TRY(context.check_not_cancelled());
    std::this_thread::sleep_for(5ms);
  }
  if (problem->empty()) return {};
  return waiting(Code::unavailable,
                 "the edge on box {} cannot reach that of box {} at {}: {}; check its `peer_address` and the "
                 "firewall",
                 here, other, address, *problem);
}

Status check_ports(const Config& config, const Path& folder, const RouteCheck& check) {
  const MoveMoment& moment = check.moment;
  if (std::ranges::count(config.stand_in, moment.app) > 0 && check.ports.first != check.ports.last) {
    return failure(Code::invalid,
                   "the edge on box {} cannot stand in for app {}, whose ports go from one instance to "
                   "another; give the app one `port`, or take it out of `stand_in`",
                   moment.box, moment.app);
  }
  const EdgeStatus status = TRY(running_edge(TRY(EdgeProcesses::open(folder)), moment.box)).status;
  for (const StandIn& each : status.stand_ins) {
    if (!each.active || each.host == moment.host || each.port < check.ports.first ||
        each.port > check.ports.last)
      continue;
    return port_is_stood_in(moment.box, each);
  }
  return {};
}

Status check_once(Context& context, const Config& config, const Path& folder, const RouteCheck& check) {
  const MoveMoment& moment = check.moment;
  TRY(check_ports(config, folder, check));
  const BoxName& other = moment.box == moment.source ? moment.target : moment.source;
  const std::string address = TRY(published_address(context, other));
  if (address.empty() && config.peer_listen.empty()) return {};
  if (!address.empty() && !config.peer_listen.empty())
    return try_path(context, folder, moment.box, other, address);
  return failure(Code::invalid,
                 "box {} has no edge with a `peer_listen`, so requests could not follow the move",
                 address.empty() ? other : moment.box);
}

}  // namespace

Status look_up_peer(Context& context, const Path& folder, const BoxName& box) {
  TRY(announce_peer(folder, box, TRY(published_address(context, box))));
  return {};
}

Status check_path(Context& context, const Config& config, const Path& folder, const RouteCheck& check) {
  if (check.ports.last == 0) return {};
  for (const Deadline deadline(path_patience);; std::this_thread::sleep_for(100ms)) {
    Status checked = check_once(context, config, folder, check);
    TRY(context.check_not_cancelled());
    if (checked || checked.error().outcome == Outcome::fail || deadline.passed()) return checked;
  }
}

}  // namespace rehome::edge
