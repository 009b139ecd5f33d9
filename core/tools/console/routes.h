// The console's JSON API, as one table of routes in routes.cpp. A test checks docs/openapi.json against that
// table, so a new route must be added to both.
#pragma once

#include <span>

#include "core/tools/console/drains.h"
#include "core/tools/console/exchange.h"
#include "core/tools/console/monitor.h"
#include "core/tools/operations/choices.h"
#include "core/tools/operations/move_api.h"

namespace rehome::console {

// What a route's handler works with, for the length of one request.
struct RouteContext {
  MoveApi& api;
  Task& task;
  FleetMonitor& fleet;
  Drains& drains;
  std::string operator_name;  // The name of the request's token, under which its steps are recorded.
};

// The parsed parts of a request. Only those that the route takes are filled in.
struct RouteArguments {
  HostName host;
  BoxName box;
  Destination destination;
  ResolveRequest resolution;
  MoveChoice choice;
  InstanceQuery query;
  DrainRequest drain;
};

// All that the page shows of one instance, apart from its event log.
struct InstanceDetails {
  InstanceStatus status;
  View view;
  std::vector<PastMove> recent;  // Its last few moves, the oldest first.
  std::optional<Restart> restart;
  std::optional<DroppedWrites> dropped;  // By the move in flight.
  REHOME_FIELDS(status, view, recent, restart, dropped)
};

// Which member of RouteArguments the request's body is parsed into.
// `none` ignores a body, and `empty` refuses any but {}.
enum class Body { none, empty, destination, resolution, choice, drain };

struct Route {
  std::string_view method;
  std::string_view path;  // "{host}" or "{box}" stands for one segment.
  Body body;
  int status;  // The HTTP status of a request that is not refused.
  Refusable<Value> (*serve)(const RouteContext& context, const RouteArguments& arguments);
  bool takes_query = false;
};

std::span<const Route> routes();

// Finds the request's route and runs it. `target` is the path with its query. Every error becomes a reply.
// The caller must have verified that the request is an operator's, and use `context.api` on one thread at a
// time.
Reply answer(const RouteContext& context, std::string_view method, std::string_view target,
             std::string_view body);

}  // namespace rehome::console
