// The two routes for monitoring, which need no token: /metrics and /healthz.
#pragma once

#include <functional>

#include "core/tools/console/exchange.h"

namespace rehome::console {

struct Monitor {
  std::function<std::string()> metrics;
  std::function<std::vector<std::string>()> problems;  // Fixed sentences. None when it is healthy.
};

// Nothing for any other request.
std::optional<Reply> monitor_reply(const RequestHead& head, const Monitor& monitor);

}  // namespace rehome::console
