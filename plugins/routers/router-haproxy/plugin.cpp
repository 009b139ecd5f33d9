// router-haproxy: holds a host's requests in HAProxy while its app moves, and then points them at the new
// box. It also adds and removes routes as instances come and go. It does this on every configured HAProxy.
#include <algorithm>
#include <future>
#include <thread>

#include "plugins/routers/router-haproxy/route.h"
#include "sdk/cpp/base/mutex.h"
#include "sdk/cpp/hooks/registry.h"
#include "sdk/cpp/hooks/routes.h"
#include "sdk/cpp/plugin/provider.h"

namespace rehome::haproxy {
namespace {

constexpr Duration drain_interval = 1ms;
constexpr Duration restart_check_interval = 2s;

struct Router {
  explicit Router(Config parsed) : config(std::move(parsed)) {}

  const Config config;
  // Orders the beginning of a pause and the end of a stale one.
  Mutex pausing;
};

bool covers(const Config& config, const AppName& app) {
  return config.apps.empty() || std::ranges::count(config.apps, app) > 0;
}

bool is_routed(const Config& config, const MoveMoment& moment) {
  return covers(config, moment.app) && (!config.apps.empty() || moment.port != 0);
}

Result<std::string> address_of(const Config& config, const BoxName& box) {
  if (const auto found = config.boxes.find(box); found != config.boxes.end()) return found->second;
  return failure(Code::not_found, "router-haproxy has no address for box {}; add it under `boxes`", box);
}

Status check_port(const MoveMoment& moment) {
  if (moment.port > 0 && moment.port <= UINT16_MAX) return {};
  return failure(Code::invalid, "app {} has no port to route to on box {}", moment.app, moment.box);
}

// Runs `step` in parallel with each HAProxy's index, so that a slow or dead one does not delay the others.
// Returns the first error.
Status on_each(const Config& config, const std::function<Status(size_t)>& step) {
  std::vector<std::future<Status>> others;
  for (size_t i = 1; i < config.admin.size(); ++i) others.push_back(std::async(std::launch::async, step, i));
  Status first = step(0);
  for (std::future<Status>& other : others) {
    Status next = other.get();
    if (first) first = std::move(next);
  }
  return first;
}

// Waits up to `limit` for the requests in flight to end, and returns how many are left.
Result<int64_t> drain(Route& route, Duration limit) {
  const Deadline deadline(limit);
  while (true) {
    const int64_t left = TRY(route.in_flight());
    if (left == 0 || deadline.passed()) return left;
    std::this_thread::sleep_for(drain_interval);
  }
}

Status pause(Call& call, const MoveMoment& moment) {
  const auto& config = call.state<Router>().config;
  if (!is_routed(config, moment)) return {};
  // Check everything before pausing anything. After a failure here, every HAProxy still sends requests to the
  // running app.
  TRY(check_port(moment));
  for (const BoxName& box : {moment.source, moment.target}) TRY(address_of(config, box));
  std::vector<std::optional<Route>> routes(config.admin.size());
  TRY(on_each(config, [&](size_t i) -> Status {
    return routes[i].emplace(TRY(Route::open(call, config.admin[i], config, moment.host))).check_can_pause();
  }));

  return on_each(config, [&](size_t i) -> Status {
    // Wait for the end of a stale pause, so that it cannot undo this one. No other can begin, as the row is
    // held.
    { const Lock after_stale_pause(call.state<Router>().pausing); }
    TRY(routes[i]->pause());
    if (const int64_t left = TRY(drain(*routes[i], config.drain)); left > 0) {
      call.log(Level::warning,
               text("{}: after {}, HAProxy at {} still has {} in flight, which the stop may cut", moment.host,
                    format_duration(config.drain), config.admin[i].name,
                    left == 1 ? "1 request" : text("{} requests", left)));
    }
    return {};
  });
}

Status point(Call& call, const MoveMoment& moment) {
  const auto& config = call.state<Router>().config;
  if (!is_routed(config, moment)) return {};
  TRY(check_port(moment));
  const std::string address = TRY(address_of(config, moment.box));
  return on_each(config, [&](size_t i) -> Status {
    return TRY(Route::open(call, config.admin[i], config, moment.host)).point(address, moment.port);
  });
}

Status resume(Call& call, const MoveMoment& moment) {
  const auto& config = call.state<Router>().config;
  if (!is_routed(config, moment)) return {};
  return on_each(config, [&](size_t i) -> Status {
    return TRY(Route::open(call, config.admin[i], config, moment.host)).resume();
  });
}

// A power loss of HAProxy's machine may keep a pause, and lose the resume. The update may be older than a
// move's pause, but a move holds the row first.
Status end_stale_pause(Call& call, Route& route, const HostRoute& told, const std::string& address) {
  const Lock lock(call.state<Router>().pausing);
  const std::optional<Row> row = TRY(call.call(hooks::registry_row, {told.host})).row;
  if (!row || !row->hold.empty() || told.starting) return {};
  call.log(Level::warning, text("{}: HAProxy has kept a pause that was over, so it is ended", told.host));
  TRY(route.point(address, row->port));
  return route.resume();
}

// Each box looks after the routes of the hosts that it holds, since only it knows their ports. During a move,
// the three hooks above do.
Status update(Call& call, const RouteUpdate& update) {
  const auto& config = call.state<Router>().config;
  const std::string address = TRY(address_of(config, call.box().name));
  return on_each(config, [&](size_t i) -> Status {
    for (const HostRoute& told : update.routes) {
      const bool rests_here =
          told.revision != 0 && told.holder == call.box().name && told.state == State::none && !told.row_held;
      const bool is_deleted = told.wish == Wish::deleted;
      if (!rests_here || !covers(config, told.app) || (told.port == 0 && !is_deleted)) continue;
      Route route = TRY(Route::open(call, config.admin[i], config, told.host));
      if (is_deleted) {
        TRY(route.remove(address));
      } else {
        TRY(route.is_paused() ? end_stale_pause(call, route, told, address)
                              : route.settle(address, told.port));
      }
    }
    return {};
  });
}

// Returns the HAProxy's process id as it spells it, or an empty string if it does not answer.
std::string process_of(const Call& call, const Config& config, const Endpoint& admin) {
  const Result<std::vector<std::string>> info =
      Session(call, admin, config.timeout).run_commands({"show info"});
  for (const std::string_view line : info ? split(info->front(), '\n') : std::vector<std::string_view>()) {
    if (line.starts_with("Pid:")) return std::string(line);
  }
  return "";
}

// HAProxy cannot sync its map's file, so a power loss may take its last changes back. Whenever an HAProxy
// turns out to have been started anew, the agent is asked for all routes again.
Status follow_restarts(Call& call) {
  const auto& config = call.state<Router>().config;
  std::vector<std::string> known(config.admin.size());
  for (Deadline next_look; call.check_not_cancelled(); std::this_thread::sleep_for(50ms)) {
    if (!next_look.passed()) continue;
    for (size_t i = 0; i < known.size(); ++i) {
      const std::string process = process_of(call, config, config.admin[i]);
      if (std::exchange(known[i], process) != process && !process.empty())
        TRY(call.call_if_wired(hooks::resend_routes, {}));
    }
    next_look = Deadline(restart_check_interval);
  }
  return {};
}

Result<std::shared_ptr<void>> start(const Setup& setup) {
  auto router = std::make_shared<Router>(TRY(parse_config(setup.config)));
  // Refuse to start if this box has no address. The source of a move cannot see that the target's config
  // lacks it.
  TRY(address_of(router->config, setup.box.name));
  return router;
}

sdk::Plugin describe() {
  Provider provider("router-haproxy");
  provider.config_schema(config_schema());
  provider.keep(start);
  provider.service(follow_restarts);
  provider.provide(hooks::route_pause, pause);
  provider.provide(hooks::route_point, point);
  provider.provide(hooks::route_resume, resume);
  provider.provide(hooks::route_update, update, {hooks::registry_row});
  return provider.plugin();
}

}  // namespace
}  // namespace rehome::haproxy

REHOME_EXPORT_PLUGIN(rehome::haproxy::describe)
