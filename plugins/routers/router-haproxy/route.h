// One host's route in one HAProxy. rehome.lua and config/examples/haproxy.cfg are the other side of this.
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
  Result<std::vector<std::string>> run_commands(const std::vector<std::string>& commands);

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

// Each change is in effect, and in the map's file, when it returns ok. Each may be repeated.
class Route {
 public:
  // Reads the route, which need not exist, and checks that this session could change it.
  static Result<Route> open(const Context& context, const Endpoint& endpoint, const Config& config,
                            const HostName& host);

  // Tries all that a pause and its end rest on, and holds nothing back.
  Status check_can_pause();
  Status pause();
  // Makes the route if there is none. A pause stays.
  Status point(const std::string& address, int64_t port);
  Status resume();
  // How many requests have got past the pause and not ended. It may count too many, but never too few.
  Result<int64_t> in_flight();

 private:
  Route(Session session, const Config& config, const HostName& host)
      : session_(std::move(session)), config_(config), host_(host) {}

  Status read();
  Status write();
  Status require_destination() const;
  Status check_saved(const std::string& reply) const;
  std::string count_command(const std::string& key) const;
  Result<int64_t> count_in(const std::string& reply) const;
  Failure unexpected(const std::string& reply) const;

  Session session_;
  const Config& config_;
  const HostName& host_;
  std::string map_;
  bool listed_ = false;
  std::string destination_;  // "ADDRESS,PORT"; empty when there is no route, or none that can be read.
  std::string pause_id_;     // Empty while requests flow.
};

}  // namespace rehome::haproxy
