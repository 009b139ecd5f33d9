// edge: a proxy on each box that routes requests by their host, holds them while an app moves, and forwards
// them to the box that has it. The proxy is a process of its own, which outlives the agent. It is in server/,
// and its rules are in rules/. This plugin keeps it running, and passes the route hooks on to it.
//
// If no process runs, the hooks succeed, but no instance falls asleep. No request can then go astray, and the
// next process is sent all routes.
#include <thread>

#include "plugins/routers/edge/awake_url.h"
#include "plugins/routers/edge/peers.h"
#include "plugins/routers/edge/stand_in.h"
#include "plugins/routers/edge/supervisor.h"
#include "sdk/cpp/hooks/store.h"
#include "sdk/cpp/plugin/provider.h"
#include "sdk/internal/os/system_info.h"

namespace rehome::edge {
namespace {

// A request that has been in flight for this long counts as slow.
constexpr Duration slow_request = 250ms;

template <const auto& verb>
constexpr auto pass_on = [](Call& call, const auto& args) -> Status {
  TRY(TRY(EdgeProcesses::open(call.state<Edge>().folder)).ask_all(verb, args));
  return {};
};

// Waits until no request is left that was `older_than` when this began, or until the deadline. Returns how
// many are left.
Result<int64_t> drain(Call& call, const HostName& host, Duration older_than, const Deadline& deadline) {
  const bool counts_all = older_than == 0ms;
  for (const Stopwatch clock;;
       std::this_thread::sleep_for(std::clamp<Duration>(clock.elapsed() / 10, 1ms, 20ms))) {
    const InFlightQuery query{host, counts_all ? 0ms : older_than + clock.elapsed()};
    int64_t left = 0;
    for (const int64_t count :
         TRY(TRY(EdgeProcesses::open(call.state<Edge>().folder)).ask_all(verbs::in_flight, query)))
      left += count;
    if (left == 0 || deadline.passed()) return left;
    TRY(call.check_not_cancelled());
  }
}

// Slow requests, such as uploads, first get half of the time while others are still served.
Status pause(Call& call, const MoveMoment& moment) {
  const Duration limit = std::min(call.state<Edge>().config.drain, call.time_left() * 9 / 10);
  const Deadline deadline(limit);
  TRY(drain(call, moment.host, slow_request, Deadline(limit / 2)));
  TRY(pass_on<verbs::pause>(call, moment));
  if (const int64_t left = TRY(drain(call, moment.host, 0ms, deadline)); left > 0) {
    call.log(Level::warning,
             text("{}: after {}, the edge still has {} in flight, which the stop may cut", moment.host,
                  format_duration(limit), left == 1 ? "1 request" : text("{} requests", left)));
  }
  return {};
}

// The host is idle only if it is so in every process. If it is not, the agent's next update undoes the rest.
Result<DozeAnswer> doze(Call& call, const DozeRequest& request) {
  const std::vector<DozeAnswer> answers =
      TRY(TRY(EdgeProcesses::open(call.state<Edge>().folder)).ask_all(verbs::doze, request));
  if (answers.empty()) return waiting(Code::unavailable, "the edge on box {} does not run", call.box().name);
  DozeAnswer all{true};
  for (const DozeAnswer& each : answers)
    all = {all.is_holding && each.is_holding, std::max(all.retry_in, each.retry_in)};
  if (all.is_holding && request.forced) {
    const Deadline deadline(std::min(call.state<Edge>().config.drain, call.time_left() * 9 / 10));
    if (TRY(drain(call, request.host, 0ms, deadline)) > 0) return DozeAnswer();
  }
  return all;
}

Result<AwakeUrl> awake_url(Call& call, const HostRequest& request) {
  const std::string secret = derive_lease_secret(TRY(load_box_key(call.box())), call.box().name);
  return AwakeUrl{awake_url_of(call.state<Edge>().config, secret, request.host)};
}

Status check(Call& call, const RouteCheck& asked) {
  const auto& edge = call.state<Edge>();
  return check_path(call, edge.config, edge.folder, asked);
}

Status stand_in(Call& call, const StandInRequest& request) {
  const auto& edge = call.state<Edge>();
  const MoveMoment& moment = request.moment;
  if (moment.port == 0 || std::ranges::count(edge.config.stand_in, moment.app) == 0) return {};
  return request.stopped ? begin_stand_in(edge, moment.host) : prepare_stand_in(call, edge, moment);
}

std::string metrics_of(const EdgeStatus& status, int64_t held) {
  std::string lines;
  const auto declare = [&](std::string_view name, std::string_view help) {
    lines += text("# HELP rehome_edge_{0} {1}\n# TYPE rehome_edge_{0} {2}\n", name, help,
                  name.ends_with("_total") ? "counter" : "gauge");
  };
  const auto add = [&](std::string_view name, std::string_view help, auto value) {
    declare(name, help);
    lines += text("rehome_edge_{} {}\n", name, value);
  };
  const Counters& counters = status.counters;
  add("up", "Whether the edge accepts connections.", status.accepting ? 1 : 0);
  add("requests_total", "Requests, and connections to a port on which it stands in.", counters.requests);
  add("held_requests", "Requests that are held now.", held);
  add("holds_total", "Requests that have been held.", counters.held);
  add("held_seconds_total", "The time for which they were held.",
      static_cast<double>(counters.held_us) / 1e6);
  add("forwarded_total", "Requests that went on to another box.", counters.forwarded);
  declare("errors_total", "Requests that the edge refused or could not complete.");
  for (const auto& [kind, count] : counters.errors)
    lines += text("rehome_edge_errors_total{{kind=\"{}\"}} {}\n", kind, count);
  return lines;
}

Result<RouterStatus> status(Call& call, const Nothing& /*args*/) {
  const auto& edge = call.state<Edge>();
  const EdgeProcesses processes = TRY(EdgeProcesses::open(edge.folder));
  EdgeStatus current;
  int64_t held = 0;
  for (const EdgeStatus& each : TRY(processes.ask_all(verbs::status, {}))) {
    held += each.held;
    if (each.accepting) current = each;
  }
  RouterStatus answer{{edge.config.peer_address}, {}, edge.problem(), metrics_of(current, held)};
  if (!current.accepting && answer.problem.empty()) answer.problem = "the edge does not run";
  for (const StandIn& each : current.stand_ins) {
    if (each.active) answer.stand_ins.push_back({each.host, each.port});
  }
  std::map<HostName, Time> forwarded;
  for (const SavedState& state : TRY(processes.ask_all(verbs::saved_state, {}))) {
    for (const auto& [host, at] : state.forwarded) forwarded[host] = std::max(forwarded[host], at);
  }
  for (const auto& [host, at] : forwarded) answer.published.forwarded.push_back({host, at});
  return answer;
}

Result<std::shared_ptr<void>> start(const Setup& setup) {
  Config config = TRY(parse_config(setup.config));
  if (const Result<User> user = find_user(config.user); !user)
    return failure(Code::invalid, "user: {}", user.error().reason);
  return std::make_shared<Edge>(std::move(config), EdgeProcesses::folder_of(setup),
                                setup.box.data_dir / "edge" / (setup.name + ".json"));
}

sdk::Plugin describe() {
  Provider provider("edge");
  provider.config_schema(config_schema());
  provider.keep(start);
  provider.service(supervise);
  provider.provide(hooks::route_pause, pause);
  provider.provide(hooks::route_point, pass_on<verbs::point>);
  provider.provide(hooks::route_resume, pass_on<verbs::resume>);
  provider.provide(hooks::route_update, pass_on<verbs::update>);
  provider.provide(hooks::route_claim_port, claim_port);
  provider.provide(hooks::route_check, check, {hooks::store_get});
  provider.provide(hooks::route_stand_in, stand_in);
  provider.provide(hooks::route_status, status);
  provider.provide(hooks::route_doze, doze);
  provider.provide(hooks::route_awake_url, awake_url);
  return provider.plugin();
}

}  // namespace
}  // namespace rehome::edge

REHOME_EXPORT_PLUGIN(rehome::edge::describe)
