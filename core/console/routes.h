// The console's API: one table of routes, each a call on a Desk. docs/openapi.json is checked against it.
#pragma once

#include <span>

#include "core/moves/desk.h"

namespace rehome::console {

struct Reply {
  int status = 200;
  Value body;
  std::string allow;         // The methods that a 405 lists.
  std::string cause;         // For the log.
  std::string content_type;  // Of a body that is a string, and is sent as it is. Empty: the body is JSON.
};

Reply reply_of(const Refusal& refusal);
// For a request that is wrong as HTTP.
Reply bad_request(int status, std::string sentence);
// It depends on nothing, so that it tells nobody anything.
Reply no_such_route();

// What a route has taken from its request.
struct Arguments {
  HostName host;
  Destination destination;
  ResolveRequest resolution;
};

enum class Body { none, destination, resolution };

struct Route {
  std::string_view method;
  std::string_view path;  // "{host}" stands for one segment.
  Body body;
  int status;  // When it is not refused.
  Refusable<Value> (*serve)(Desk& desk, const Arguments& arguments);
};

std::span<const Route> routes();

// Answers an operator.
Reply answer(Desk& desk, std::string_view method, std::string_view target, std::string_view body);

}  // namespace rehome::console
