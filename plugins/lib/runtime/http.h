// Connections and HTTP requests to an app on 127.0.0.1, for the runtimes' health checks and timers. They
// never go through a proxy.
#pragma once

#include <functional>
#include <map>
#include <string>

#include "sdk/cpp/base/time.h"

namespace rehome::runtime {

// Called at least every 10 ms while an attempt waits. Returning true ends the attempt.
using GiveUp = std::function<bool()>;

struct HttpRequest {
  int64_t port = 0;
  std::string method;
  std::string path;
  std::map<std::string, std::string> headers;
  // How long the body may take once the status is known. It is read only to let the app finish.
  Duration body_patience{};
};

// Succeeds if a TCP connection can be made. The error has Outcome::wait.
Status try_connection(int64_t port, const GiveUp& give_up);
// Like try_connection, but the app must also accept the connection, because the kernel completes connections
// even for an app that hangs.
Status try_being_accepted(int64_t port, const GiveUp& give_up);
// Returns the response's status. The error has Outcome::wait if nothing was sent, and Outcome::fail if the
// app may have received the request.
Result<int> send_request(const HttpRequest& request, const GiveUp& give_up);

}  // namespace rehome::runtime
