// A connection to one HAProxy's runtime API.
#pragma once

#include "plugins/routers/router-haproxy/config.h"
#include "sdk/cpp/plugin/context.h"
#include "sdk/internal/os/files.h"

namespace rehome::haproxy {

// It connects when it is first asked. After an error it is of no more use.
class Session {
 public:
  Session(const Context& context, const Endpoint& endpoint, Duration timeout)
      : context_(context), endpoint_(endpoint), timeout_(timeout) {}

  const std::string& name() const { return endpoint_.name; }
  // Runs the commands in order, in one round trip, and gives each one's reply, trimmed.
  Result<std::vector<std::string>> ask(const std::vector<std::string>& commands);

 private:
  Status connect(const Deadline& deadline);
  Status send(std::string_view bytes, const Deadline& deadline);
  Result<std::string> next_reply(const Deadline& deadline);
  Status await(short event, const Deadline& deadline) const;
  Failure unreachable(int error_number) const;

  const Context& context_;
  const Endpoint& endpoint_;
  Duration timeout_;
  Fd socket_;
  std::string unread_;
};

}  // namespace rehome::haproxy
