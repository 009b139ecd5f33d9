// One HTTP request to a port of 127.0.0.1.
#pragma once

#include <functional>
#include <map>
#include <string>

#include "sdk/cpp/base/time.h"

namespace rehome::runtime {

// Asked between short waits; true ends the attempt.
using GiveUp = std::function<bool()>;

struct HttpRequest {
  int64_t port = 0;
  std::string method;
  std::string path;
  std::map<std::string, std::string> headers;
  // How long the body may take once the status is known. It is read only to let the app finish.
  Duration body_patience{};
};

Status try_connection(int64_t port, const GiveUp& give_up);
// The same, but the app itself must accept the connection. The kernel also completes one for an app that
// hangs.
Status try_being_accepted(int64_t port, const GiveUp& give_up);
// The response's status. It waits if nothing was sent, and fails if the app may have got the request.
Result<int> send_request(const HttpRequest& request, const GiveUp& give_up);

}  // namespace rehome::runtime
