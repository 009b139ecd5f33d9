// The console's API: one table of routes. docs/openapi.json is checked against it.
#pragma once

#include <span>

#include "core/tools/console/exchange.h"
#include "core/tools/console/monitor.h"
#include "core/tools/operations/choices.h"
#include "core/tools/operations/desk.h"

namespace rehome::console {

// What a route works with.
struct RouteContext {
  Desk& api;
  Task& task;
  FleetMonitor& fleet;
  std::string operator_name;
};

// What a route has taken from its request.
struct RouteArguments {
  HostName host;
  Destination destination;
  ResolveRequest resolution;
  MoveChoice choice;
  InstanceQuery query;
};

enum class Body { none, destination, resolution, choice };

struct Route {
  std::string_view method;
  std::string_view path;  // "{host}" stands for one segment.
  Body body;
  int status;  // When it is not refused.
  Refusable<Value> (*serve)(const RouteContext& context, const RouteArguments& arguments);
  bool takes_query = false;
};

std::span<const Route> routes();

// Answers an operator.
Reply answer(const RouteContext& context, std::string_view method, std::string_view target,
             std::string_view body);

}  // namespace rehome::console
