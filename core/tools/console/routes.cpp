#include "core/tools/console/routes.h"

#include <Poco/Exception.h>
#include <Poco/URI.h>

#include <algorithm>
#include <array>

#include "core/config/setting.h"
#include "core/host/wiring.h"
#include "core/protocol/fleet.h"
#include "core/protocol/records.h"
#include "core/tools/operations/restart.h"
#include "core/tools/operations/store_move_api.h"
#include "core/tools/operations/wishes.h"

namespace rehome::console {
namespace {

template <class T>
Refusable<Value> encoded(Refusable<T> answer) {
  return encode<T>(TRY(std::move(answer)));
}

Refusable<Value> list(const RouteContext& context, const RouteArguments& /*given*/) {
  return encoded(context.api.list());
}
Refusable<Value> status(const RouteContext& context, const RouteArguments& given) {
  return encoded(context.api.status(given.host));
}
Refusable<Value> log(const RouteContext& context, const RouteArguments& given) {
  return encoded(context.api.log(given.host));
}

Refusable<Value> boxes(const RouteContext& context, const RouteArguments& /*given*/) {
  const Fleet fleet = TRY(read_fleet(context.task));
  return encode(TRY(views_of_boxes(context.task, fleet, context.task.wiring().config().box.silent_after)));
}

Refusable<Value> instances(const RouteContext& context, const RouteArguments& given) {
  return encode(TRY(context.fleet.instances(context.task, given.query)));
}

Refusable<Value> overview(const RouteContext& context, const RouteArguments& /*given*/) {
  return encode(TRY(context.fleet.overview(context.task)));
}

Refusable<Value> details(const RouteContext& context, const RouteArguments& given) {
  const Record record = TRY(read_instance(context.task, given.host));
  const Evidence evidence = TRY(gather_evidence(context.task, context.task.wiring().config(), record));
  return encode(InstanceDetails{instance_status(evidence), view_with_progress(context.task, evidence),
                                record.recent, record.restart,
                                record.move ? record.move->dropped : std::nullopt});
}

Refusable<Value> start_app(const RouteContext& context, const RouteArguments& given) {
  TRY(start_and_wake(context.task, given.host, context.operator_name));
  return encode(Nothing());
}

Refusable<Value> stop_app(const RouteContext& context, const RouteArguments& given) {
  TRY(change_wish(context.task, given.host, Wish::stopped));
  return encode(Nothing());
}

Refusable<Value> restart(const RouteContext& context, const RouteArguments& given) {
  TRY(request_restart(context.task, given.host, {context.operator_name}));
  return encode(Nothing());
}

template <SleepOrder order>
Refusable<Value> give_order(const RouteContext& context, const RouteArguments& given) {
  TRY(request_restart(context.task, given.host, {.requested_by = context.operator_name, .order = order}));
  return encode(Nothing());
}

Refusable<Value> list_drains(const RouteContext& context, const RouteArguments& /*given*/) {
  return encode(context.drains.list());
}

Refusable<Value> start_drain(const RouteContext& context, const RouteArguments& given) {
  return encoded(context.drains.start(context.task, given.box, given.drain, context.operator_name));
}

Refusable<Value> stop_drain(const RouteContext& context, const RouteArguments& given) {
  context.drains.stop(given.box);
  return encode(Nothing());
}

// It also stops the box's drain, which would otherwise move away whatever comes there.
Refusable<Value> uncordon(const RouteContext& context, const RouteArguments& given) {
  context.drains.stop(given.box);
  TRY(set_cordon(context.task, given.box, false));
  return encode(Nothing());
}

Refusable<Value> choices(const RouteContext& context, const RouteArguments& given) {
  return encoded(read_choices(context.task, context.task.wiring().config(), given.host));
}

Refusable<Value> take(const RouteContext& context, const RouteArguments& given) {
  return encoded(StoreMoveApi(context.task, context.operator_name).take(given.host, given.choice));
}

Refusable<Value> stage(const RouteContext& context, const RouteArguments& given) {
  return encoded(context.api.stage(given.host, given.destination));
}

Refusable<Value> resolve(const RouteContext& context, const RouteArguments& given) {
  return encoded(context.api.resolve(given.host, given.resolution));
}

template <Mode mode>
Refusable<Value> plan(const RouteContext& context, const RouteArguments& given) {
  return encoded(context.api.plan(given.host, mode, given.destination));
}

template <Mode mode>
Refusable<Value> start(const RouteContext& context, const RouteArguments& given) {
  return encoded(context.api.start(given.host, mode, given.destination));
}

template <Verb verb>
Refusable<Value> give(const RouteContext& context, const RouteArguments& given) {
  return encoded(context.api.give(given.host, verb));
}

constexpr std::array table{
    Route{"GET", "/v1/overview", Body::none, 200, overview},
    Route{"GET", "/v1/boxes", Body::none, 200, boxes},
    Route{"POST", "/v1/boxes/{box}/drain", Body::drain, 202, start_drain},
    Route{"POST", "/v1/boxes/{box}/drain/stop", Body::empty, 202, stop_drain},
    Route{"POST", "/v1/boxes/{box}/uncordon", Body::empty, 202, uncordon},
    Route{"GET", "/v1/drains", Body::none, 200, list_drains},
    Route{"GET", "/v1/instances", Body::none, 200, instances, true},
    Route{"GET", "/v1/moves", Body::none, 200, list},
    Route{"GET", "/v1/instances/{host}", Body::none, 200, details},
    Route{"POST", "/v1/instances/{host}/start", Body::empty, 202, start_app},
    Route{"POST", "/v1/instances/{host}/stop", Body::empty, 202, stop_app},
    Route{"POST", "/v1/instances/{host}/restart", Body::empty, 202, restart},
    Route{"POST", "/v1/instances/{host}/sleep", Body::empty, 202, give_order<SleepOrder::sleep>},
    Route{"POST", "/v1/instances/{host}/wake", Body::empty, 202, give_order<SleepOrder::wake>},
    Route{"GET", "/v1/instances/{host}/move", Body::none, 200, status},
    Route{"POST", "/v1/instances/{host}/move", Body::destination, 202, start<Mode::live>},
    Route{"POST", "/v1/instances/{host}/move/plan", Body::destination, 200, plan<Mode::live>},
    Route{"POST", "/v1/instances/{host}/move/abort", Body::none, 202, give<Verb::abort>},
    Route{"POST", "/v1/instances/{host}/move/resolve", Body::resolution, 202, resolve},
    Route{"GET", "/v1/instances/{host}/move/choices", Body::none, 200, choices},
    Route{"POST", "/v1/instances/{host}/move/choices", Body::choice, 202, take},
    Route{"GET", "/v1/instances/{host}/move/log", Body::none, 200, log},
    Route{"GET", "/v1/instances/{host}/move/offline", Body::none, 200, status},
    Route{"POST", "/v1/instances/{host}/move/offline", Body::destination, 202, start<Mode::offline>},
    Route{"POST", "/v1/instances/{host}/move/offline/plan", Body::destination, 200, plan<Mode::offline>},
    Route{"POST", "/v1/instances/{host}/move/offline/stage", Body::destination, 202, stage},
    Route{"POST", "/v1/instances/{host}/move/offline/seal", Body::none, 202, give<Verb::seal>},
    Route{"POST", "/v1/instances/{host}/move/offline/flip", Body::none, 202, give<Verb::flip>},
    Route{"POST", "/v1/instances/{host}/move/offline/open", Body::none, 202, give<Verb::open>},
    Route{"POST", "/v1/instances/{host}/move/offline/finish", Body::none, 202, give<Verb::finish>},
    Route{"POST", "/v1/instances/{host}/move/offline/abort", Body::none, 202, give<Verb::abort>},
};

// Returns nullopt if the path is not the route's. Otherwise returns its {host} or {box} segment, which is
// empty if the route has none.
std::optional<std::string_view> match(const Route& route, std::string_view path) {
  const std::vector<std::string_view> wanted = split(route.path, '/');
  const std::vector<std::string_view> given = split(path, '/');
  if (wanted.size() != given.size()) return std::nullopt;
  std::string_view name;
  for (size_t i = 0; i < wanted.size(); ++i) {
    if (wanted[i].starts_with('{') && !given[i].empty()) {
      name = given[i];
    } else if (wanted[i] != given[i]) {
      return std::nullopt;
    }
  }
  return name;
}

// Refuses an unknown key. Ignoring one such as {"dry_run": true} would stop an app that the client meant to
// leave alone.
template <class T>
Refusable<T> body_as(std::string_view body, RefusalCode code, std::string_view example) {
  const Result<Value> json = parse_json(body);
  const Result<T> decoded = json.and_then(decode<T>);
  const auto is_known = [](const std::string& key) { return encode(T()).find(key) != nullptr; };
  if (decoded && std::all_of(json->keys().begin(), json->keys().end(), is_known)) return *decoded;
  return refuse(code, "send {} as the body", example);
}

Refusable<InstanceQuery> query_in(std::string_view written) {
  const auto refused =
      refuse(RefusalCode::invalid_request,
             "the query takes search=WORDS, health=STATE or health=problem, and page=NUMBER");
  Poco::URI::QueryParameters parameters;
  try {
    Poco::URI uri;
    uri.setRawQuery(std::string(written));
    parameters = uri.getQueryParameters();
  } catch (const Poco::Exception&) {
    return refused;
  }
  InstanceQuery query;
  for (const auto& [name, value] : parameters) {
    if (name == "search") {
      query.search = value;
    } else if (name == "health" && (value == "problem" || enum_named<HealthState>(value))) {
      query.health = enum_named<HealthState>(value);
      query.needs_attention = !query.health;
    } else if (const std::optional<int64_t> page = config::whole_number(value); name == "page" && page > 0) {
      query.page = *page;
    } else {
      return refused;
    }
  }
  return query;
}

template <class NameType>
Refusable<NameType> segment_as(std::string_view segment) {
  const Result<NameType> name = NameType::parse(segment);
  if (!name) return refuse(RefusalCode::invalid_request, "{}", name.error().reason);
  return *name;
}

Refusable<Value> serve(const RouteContext& context, const Route& route, std::string_view name,
                       std::string_view query, std::string_view body) {
  RouteArguments arguments;
  if (!query.empty() && !route.takes_query)
    return refuse(RefusalCode::invalid_request, "this route takes no query; leave it out");
  if (!query.empty()) arguments.query = TRY(query_in(query.substr(1)));
  if (route.path.starts_with("/v1/boxes/")) {
    arguments.box = TRY(segment_as<BoxName>(name));
  } else if (!name.empty()) {
    arguments.host = TRY(segment_as<HostName>(name));
  }
  if (route.body == Body::empty && !trim(body).empty() && trim(body) != "{}")
    return refuse(RefusalCode::invalid_request, "this route takes no body; leave it out");
  if (route.body == Body::destination) {
    arguments.destination = TRY(
        body_as<Destination>(body, RefusalCode::invalid_destination, R"({"region": NAME} or {"box": NAME})"));
  }
  if (route.body == Body::resolution) {
    arguments.resolution = TRY(body_as<ResolveRequest>(
        body, RefusalCode::invalid_request,
        R"({"resolution": "retry", "serve_sealed", "target_lost", "source_lost" or "accept_difference", )"
        R"("yes": true or false})"));
  }
  if (route.body == Body::choice) {
    arguments.choice =
        TRY(body_as<MoveChoice>(body, RefusalCode::invalid_request, R"({"name": NAME, "mark": MARK})"));
  }
  if (route.body == Body::drain) {
    arguments.drain = TRY(body_as<DrainRequest>(body, RefusalCode::invalid_request,
                                                R"({"to": [NAME, ...], "keep_going": true or false})"));
  }
  return route.serve(context, arguments);
}

}  // namespace

std::span<const Route> routes() { return table; }

Reply answer(const RouteContext& context, std::string_view method, std::string_view target,
             std::string_view body) {
  const std::string_view path = target.substr(0, target.find('?'));
  std::vector<std::string_view> allowed;
  for (const Route& route : table) {
    const std::optional<std::string_view> name = match(route, path);
    if (!name) continue;
    allowed.push_back(route.method);
    if (route.method != method) continue;
    Refusable<Value> served = serve(context, route, *name, target.substr(path.size()), body);
    return served ? Reply{route.status, std::move(*served)} : reply_of(served.error());
  }
  if (allowed.empty()) return no_such_route();
  Reply refused = bad_request(405, text("this route takes {}", join(allowed, " or ")));
  refused.headers["Allow"] = join(allowed);
  return refused;
}

}  // namespace rehome::console
