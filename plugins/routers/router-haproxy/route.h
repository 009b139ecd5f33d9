// Reads and changes one host's route in one HAProxy, through its runtime API. A route is an entry of a map,
// "ADDRESS,PORT", followed by ",PAUSE" while requests are held. rehome.lua and config/examples/haproxy.cfg
// are HAProxy's side of this.
#pragma once

#include "plugins/routers/router-haproxy/config.h"
#include "sdk/cpp/plugin/context.h"
#include "sdk/internal/os/files.h"

namespace rehome::haproxy {

// A connection to one HAProxy's runtime API, which is opened by the first command. It cannot be used after an
// error. It borrows `context` and `endpoint`. Not thread-safe.
class Session {
 public:
  Session(const Context& context, const Endpoint& endpoint, Duration timeout)
      : context_(context), endpoint_(endpoint), timeout_(timeout) {}

  const std::string& name() const { return endpoint_.name; }
  // Runs the commands in order, in one round trip, and returns each one's trimmed reply. Waits with
  // Code::unavailable if HAProxy does not answer within the timeout.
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

// When `pause`, `point` or `resume` succeeds, the change is in effect and saved in the map's file. All three
// are idempotent. Not thread-safe.
class Route {
 public:
  // Reads the route, which need not exist, and checks that the socket is allowed to change it. It borrows all
  // arguments.
  static Result<Route> open(const Context& context, const Endpoint& endpoint, const Config& config,
                            const HostName& host);

  // Tests everything that a pause and a resume need, without holding any request.
  Status check_can_pause();
  // Makes HAProxy hold new requests. Call `check_can_pause` first.
  Status pause();
  // Sets the destination, and creates the route if there is none. A paused route stays paused.
  Status point(const std::string& address, int64_t port);
  // Releases the held requests. Fails with Code::not_found if there is no route.
  Status resume();
  bool is_paused() const { return !pause_id_.empty(); }
  // Like `point`, but it leaves a route alone that is right already.
  Status settle(const std::string& address, int64_t port);
  // Removes the route if it leads to `address`.
  Status remove(const std::string& address);
  // Returns how many requests got past the pause and have not ended. It may count too many, but never too
  // few.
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
  bool listed_ = false;  // The map has an entry for the host.
  // "ADDRESS,PORT". Empty if there is no route, or it cannot be parsed.
  std::string destination_;
  // The key under which HAProxy counts the held requests. Empty unless the route is paused.
  std::string pause_id_;
};

}  // namespace rehome::haproxy
