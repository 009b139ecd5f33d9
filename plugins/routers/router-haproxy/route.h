// One host's route in one HAProxy. rehome.lua and config/examples/haproxy.cfg are the other side of this.
#pragma once

#include "plugins/routers/router-haproxy/session.h"

namespace rehome::haproxy {

// Each change is in effect, and in the map's file, when it returns ok. Each may be repeated.
class Route {
 public:
  // Reads the route, which need not exist, and checks that this session could change it.
  static Result<Route> open(const Context& context, const Endpoint& endpoint, const Config& config,
                            const HostName& host);

  // Tries all that a pause and its end rest on, and holds nothing back.
  Status rehearse();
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
  Status require_place() const;
  Status check_saved(const std::string& reply) const;
  std::string counting(const std::string& key) const;
  Result<int64_t> count_in(const std::string& reply) const;
  Failure unexpected(const std::string& reply) const;

  Session session_;
  const Config& config_;
  const HostName& host_;
  std::string map_;
  bool listed_ = false;
  std::string place_;  // "ADDRESS,PORT"; empty when there is no route, or none that can be read.
  std::string pause_;  // Empty while requests flow.
};

}  // namespace rehome::haproxy
