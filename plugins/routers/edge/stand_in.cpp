#include "plugins/routers/edge/stand_in.h"

#include "plugins/lib/runtime/listening.h"
#include "plugins/routers/edge/address.h"
#include "plugins/routers/edge/app_sockets.h"
#include "sdk/internal/store/document.h"

namespace rehome::edge {
namespace {

// All clients are held meanwhile, and the edge cannot tell a slow request from a connection that only
// listens.
constexpr Duration longest_direct_drain = 5s;

// Only the current process gets the sockets, which are moved out of `sockets`. The others learn that the port
// is no longer the app's.
Status tell_stand_in(const EdgeProcesses& processes, const Path& current, const StandIn& stand_in,
                     std::map<std::string, Fd>& sockets) {
  StandInSockets message{stand_in};
  for (const Path& socket : processes.sockets()) {
    if (socket != current) TRY(processes.ask(socket, verbs::stand_in, message));
  }
  std::vector<Fd> descriptors;
  for (auto& [address, socket] : sockets) {
    message.listeners.push_back(address);
    descriptors.push_back(std::move(socket));
  }
  TRY(processes.ask(current, verbs::stand_in, message, &descriptors));
  return {};
}

SavedState saved_state_of(const Edge& edge) {
  return load_document<SavedState>(edge.state_file).value_or(std::nullopt).value_or(SavedState());
}

// Requires the lock of EdgeProcesses.
Status save_stand_in(const Edge& edge, const StandIn& stand_in) {
  SavedState state = saved_state_of(edge);
  std::erase_if(state.stand_ins, [&](const StandIn& each) { return each.port == stand_in.port; });
  state.stand_ins.push_back(stand_in);
  return save_document(edge.state_file, state);
}

// The app's listening sockets.
struct AppListeners {
  std::map<std::string, std::vector<std::string>> names;  // By address.
  std::map<std::string, Fd> copies;                       // By name, as far as they could be copied.

  static Result<AppListeners> on(int64_t port) {
    AppListeners found;
    std::set<std::string> all;
    for (const auto& [name, local] : TRY(runtime::listening_addresses(port))) {
      found.names[Endpoint{ip_text(ip_from_bytes(local.ip)), static_cast<uint16_t>(port)}.str()].push_back(
          name);
      all.insert(name);
    }
    found.copies = TRY(copy_sockets(all));
    return found;
  }

  // Returns the new sockets by address.
  std::map<std::string, Fd> divert() const {
    std::map<std::string, Fd> own;
    for (const auto& [address, group] : names) {
      std::vector<const Fd*> sockets;
      for (const std::string& name : group) {
        if (copies.contains(name)) sockets.push_back(&copies.at(name));
      }
      if (Fd socket = sockets.size() == group.size() ? divert_connections(sockets) : Fd())
        own.emplace(address, std::move(socket));
    }
    return own;
  }
};

// Returns whether new connections now go to the edge.
Result<bool> divert_to_edge(const Edge& edge, const MoveMoment& moment, const AppListeners& app) {
  const EdgeProcesses processes = TRY(EdgeProcesses::open(edge.folder));
  const std::optional<EdgeProcesses::Current> current = TRY(processes.current());
  // If the call is a repeat, some of those sockets are the edge's own.
  const auto is_the_edges = [&](const std::string& address) { return app.names.contains(address); };
  if (current && std::ranges::any_of(current->status.listeners, is_the_edges)) return false;
  StandIn stand_in{moment.host, moment.app, moment.port};
  for (const auto& [address, group] : app.names) stand_in.addresses.push_back(address);
  TRY(save_stand_in(edge, stand_in));
  if (!current) return false;
  std::map<std::string, Fd> sockets = app.divert();
  TRY(tell_stand_in(processes, current->socket, stand_in, sockets));
  return !sockets.empty();
}

}  // namespace

Status prepare_stand_in(const Context& context, const Edge& edge, const MoveMoment& moment) {
  const AppListeners app = TRY(AppListeners::on(moment.port));
  if (app.names.empty() || !TRY(divert_to_edge(edge, moment, app))) return {};
  const Deadline deadline(std::min(edge.config.drain, longest_direct_drain));
  if (const size_t busy = TRY(drain_connections(context, moment.port, app.copies, deadline)); busy > 0)
    context.log(Level::warning, text("{}: the stop may cut connections to port {} that are still busy: {}",
                                     moment.host, moment.port, busy));
  return {};
}

Status begin_stand_in(const Edge& edge, const HostName& host) {
  const EdgeProcesses processes = TRY(EdgeProcesses::open(edge.folder));
  std::optional<EdgeProcesses::Current> current = TRY(processes.current());
  std::vector<StandIn> known = current ? current->status.stand_ins : saved_state_of(edge).stand_ins;
  const auto prepared = std::ranges::find(known, host, &StandIn::host);
  if (prepared == known.end()) return {};
  prepared->active = true;
  if (std::map<std::string, Fd> none; current)
    TRY(tell_stand_in(processes, current->socket, *prepared, none));
  current = TRY(processes.current());
  Status bound = current ? bind_stand_ins(processes, *current) : Status();
  TRY(save_stand_in(edge, *prepared));
  return bound;
}

Status bind_stand_ins(const EdgeProcesses& processes, const EdgeProcesses::Current& current) {
  Status all;
  for (const StandIn& stand_in : current.status.stand_ins) {
    const auto is_v4 = [](const std::string& address) { return !address.starts_with('['); };
    std::map<std::string, Fd> sockets;
    for (const std::string& address : stand_in.addresses) {
      if (!stand_in.active || std::ranges::count(current.status.listeners, address) > 0) continue;
      if (Result<Fd> socket = listen_on(address, std::ranges::none_of(stand_in.addresses, is_v4))) {
        sockets.emplace(address, std::move(*socket));
      } else {
        all = Failure(socket.error());
      }
    }
    if (!sockets.empty()) TRY(tell_stand_in(processes, current.socket, stand_in, sockets));
  }
  return all;
}

Status claim_port(Call& call, const HostPort& claim) {
  auto& edge = call.state<Edge>();
  const EdgeProcesses processes = TRY(EdgeProcesses::open(edge.folder));
  const auto tell = [&]() -> Status {
    TRY(processes.ask_all(verbs::claim_port, claim));
    return {};
  };
  if (edge.config.stand_in.empty()) return tell();
  const std::optional<EdgeProcesses::Current> current = TRY(processes.current());
  SavedState saved = saved_state_of(edge);
  const std::vector<StandIn> known = current ? current->status.stand_ins : saved.stand_ins;
  const auto found = std::ranges::find(known, claim.port, &StandIn::port);
  if (found == known.end() || std::ranges::count(edge.config.stand_in, found->app) == 0) return tell();
  if (found->host != claim.host && found->active) return port_is_stood_in(call.box().name, *found);
  TRY(current ? edge.covers.give_back_under_cover(claim.port, tell) : tell());
  std::erase_if(saved.stand_ins, [&](const StandIn& each) { return each.port == claim.port; });
  return save_document(edge.state_file, saved);
}

}  // namespace rehome::edge
