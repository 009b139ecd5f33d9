#include "core/console/server.h"

#include "core/console/fleet_monitor.h"
#include "core/console/tokens.h"
#include "core/moves/local_desk.h"
#include "sdk/support/encoding.h"

namespace rehome {
namespace {

class Console {
 public:
  Console(Wiring& wiring, OpenDesk open_desk, Key key)
      : wiring_(wiring), open_desk_(std::move(open_desk)), key_(std::move(key)) {}

  // But for the monitor's two routes, nothing about the request but its token is looked at until that has
  // proved to be an operator's.
  console::Reply reply_to(const console::RequestHead& head, console::Exchange& exchange,
                          console::Connection& connection, const std::stop_token& stop) {
    Task task(wiring_, stop);
    const Duration for_the_body = connection.begin_work();
    if (std::optional<console::Reply> reply = console::monitor_reply(head, monitor_.as_seen_by(task)))
      return *reply;
    const Result<std::optional<TokenName>> name = Tokens(task, key_).operator_with(head.token);
    if (!name) return logged("a token", head, console::reply_of(name.error()));
    if (!*name) return console::no_such_route();

    connection.await_client(for_the_body);
    const tl::expected<std::string, console::Reply> body = exchange.read_body(head);
    if (!body) return body.error();
    connection.begin_work();
    const std::unique_ptr<Desk> desk = open_desk_(task, (*name)->str());
    return logged((*name)->str(), head, console::answer(*desk, head.method, head.target, *body));
  }

 private:
  console::Reply logged(std::string_view who, const console::RequestHead& head, console::Reply reply) {
    const Level usual = head.method == "GET" ? Level::debug : Level::info;
    const std::string_view path = std::string_view(head.target).substr(0, head.target.find('?'));
    const std::string line = text("{}: {} {}: {} {} {}", who, head.method, path, reply.status,
                                  reply.body["error"].as_string(), reply.cause);
    wiring_.log().write(reply.status >= 500 ? Level::warning : usual, escape_controls(trim(line)));
    return reply;
  }

  Wiring& wiring_;
  OpenDesk open_desk_;
  Key key_;
  console::FleetMonitor monitor_;
};

}  // namespace

std::unique_ptr<Desk> open_local_desk(Task& task, const std::string& operator_name) {
  return std::make_unique<LocalDesk>(task, operator_name);
}

Result<HttpServer> start_console(Wiring& wiring, OpenDesk open_desk) {
  Key key = TRY(Key::load(wiring.config().box.key_file));
  const auto serving = std::make_shared<Console>(wiring, std::move(open_desk), std::move(key));
  return HttpServer::start(wiring.config().console, "console", std::bind_front(&Console::reply_to, serving),
                           std::bind_front(&Log::write, &wiring.log()));
}

}  // namespace rehome
