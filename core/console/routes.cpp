#include "core/console/routes.h"

#include <algorithm>
#include <array>

namespace rehome::console {
namespace {

template <class T>
Refusable<Value> encoded(Refusable<T> answer) {
  return encode<T>(TRY(std::move(answer)));
}

Refusable<Value> list(Desk& desk, const Arguments& /*given*/) { return encoded(desk.list()); }
Refusable<Value> status(Desk& desk, const Arguments& given) { return encoded(desk.status(given.host)); }
Refusable<Value> log(Desk& desk, const Arguments& given) { return encoded(desk.log(given.host)); }

Refusable<Value> stage(Desk& desk, const Arguments& given) {
  return encoded(desk.stage(given.host, given.destination));
}

Refusable<Value> resolve(Desk& desk, const Arguments& given) {
  return encoded(desk.resolve(given.host, given.resolution));
}

template <Mode mode>
Refusable<Value> plan(Desk& desk, const Arguments& given) {
  return encoded(desk.plan(given.host, mode, given.destination));
}

template <Mode mode>
Refusable<Value> start(Desk& desk, const Arguments& given) {
  return encoded(desk.start(given.host, mode, given.destination));
}

template <Verb verb>
Refusable<Value> give(Desk& desk, const Arguments& given) {
  return encoded(desk.give(given.host, verb));
}

constexpr std::array table{
    Route{"GET", "/v1/moves", Body::none, 200, list},
    Route{"GET", "/v1/instances/{host}/move", Body::none, 200, status},
    Route{"POST", "/v1/instances/{host}/move", Body::destination, 202, start<Mode::live>},
    Route{"POST", "/v1/instances/{host}/move/plan", Body::destination, 200, plan<Mode::live>},
    Route{"POST", "/v1/instances/{host}/move/abort", Body::none, 202, give<Verb::abort>},
    Route{"POST", "/v1/instances/{host}/move/resolve", Body::resolution, 202, resolve},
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

// Nothing when the path is not the route's. Otherwise its host, which is empty if the route has none.
std::optional<std::string_view> match(const Route& route, std::string_view path) {
  const std::vector<std::string_view> wanted = split(route.path, '/');
  const std::vector<std::string_view> given = split(path, '/');
  if (wanted.size() != given.size()) return std::nullopt;
  std::string_view host;
  for (size_t i = 0; i < wanted.size(); ++i) {
    if (wanted[i] == "{host}" && !given[i].empty()) {
      host = given[i];
    } else if (wanted[i] != given[i]) {
      return std::nullopt;
    }
  }
  return host;
}

// An unknown key is refused: to ignore {"dry_run": true} would be to stop somebody's app.
template <class T>
Refusable<T> body_as(std::string_view body, RefusalCode code, std::string_view example) {
  const Result<Value> json = parse_json(body);
  const Result<T> decoded = json.and_then(decode<T>);
  const auto is_known = [](const std::string& key) { return encode(T()).find(key) != nullptr; };
  if (decoded && std::all_of(json->keys().begin(), json->keys().end(), is_known)) return *decoded;
  return refuse(code, "send {} as the body", example);
}

Refusable<Value> serve(Desk& desk, const Route& route, std::string_view host, std::string_view body) {
  Arguments arguments;
  if (!host.empty()) {
    const Result<HostName> name = HostName::parse(host);
    if (!name) return refuse(RefusalCode::invalid_request, "{}", name.error().reason);
    arguments.host = *name;
  }
  if (route.body == Body::destination) {
    arguments.destination = TRY(
        body_as<Destination>(body, RefusalCode::invalid_destination, R"({"region": NAME} or {"box": NAME})"));
  }
  if (route.body == Body::resolution) {
    arguments.resolution = TRY(body_as<ResolveRequest>(
        body, RefusalCode::invalid_request,
        R"({"resolution": "retry", "target_lost", "source_lost" or "accept_difference", "yes": true or false})"));
  }
  return route.serve(desk, arguments);
}

}  // namespace

Reply reply_of(const Refusal& refusal) {
  return {.status = http_status(refusal.code), .body = encode(refusal), .cause = refusal.cause};
}

Reply bad_request(int status, std::string sentence) {
  return {status, encode(Refusal(RefusalCode::invalid_request, std::move(sentence)))};
}

Reply no_such_route() { return reply_of({RefusalCode::not_found, "there is no such route"}); }

std::span<const Route> routes() { return table; }

Reply answer(Desk& desk, std::string_view method, std::string_view target, std::string_view body) {
  const std::string_view path = target.substr(0, target.find('?'));
  std::vector<std::string_view> allowed;
  for (const Route& route : table) {
    const std::optional<std::string_view> host = match(route, path);
    if (!host) continue;
    allowed.push_back(route.method);
    if (route.method != method) continue;
    if (path != target) return bad_request(400, "this route takes no query; leave it out");
    Refusable<Value> served = serve(desk, route, *host, body);
    return served ? Reply{route.status, std::move(*served)} : reply_of(served.error());
  }
  if (allowed.empty()) return no_such_route();
  Reply refused = bad_request(405, text("this route takes {}", join(allowed, " or ")));
  refused.allow = join(allowed);
  return refused;
}

}  // namespace rehome::console
