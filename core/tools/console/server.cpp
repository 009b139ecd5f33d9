#include "core/tools/console/server.h"

#include <array>

#include "core/tools/console/auth.h"
#include "core/tools/console/routes.h"
#include "core/tools/operations/store_move_api.h"
#include "sdk/cpp/base/encoding.h"

namespace rehome::console {
namespace {

constexpr const char* policy =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; "
    "trusted-types 'none'";

constexpr std::array<std::pair<const char*, const char*>, 4> content_types{{
    {".html", "text/html; charset=utf-8"},
    {".js", "text/javascript; charset=utf-8"},
    {".css", "text/css; charset=utf-8"},
    {".svg", "image/svg+xml"},
}};

Result<Reply> reply_with(const Path& file, const char* content_type) {
  return Reply{.body = Value::string(TRY(read_file(file))),
               .headers = {{"Content-Security-Policy", policy},
                           {"Cross-Origin-Opener-Policy", "same-origin"},
                           {"Referrer-Policy", "same-origin"}},
               .content_type = content_type};
}

}  // namespace

Result<PageFiles> PageFiles::load(const Path& folder) {
  PageFiles page;
  for (const std::string& name : TRY(list_directory(folder))) {
    for (const auto& [extension, content_type] : content_types) {
      if (!name.ends_with(extension)) continue;
      page.by_path_[name == "index.html" ? "/" : "/page/" + name] =
          TRY(reply_with(folder / name, content_type));
    }
  }
  if (page.by_path_.contains("/")) return page;
  return failure(Code::not_found, "{} has no index.html; install rehome again", folder);
}

std::optional<Reply> PageFiles::reply_to(const RequestHead& head) const {
  const auto found = by_path_.find(head.path());
  return head.is_read_only() && found != by_path_.end() ? std::optional(found->second) : std::nullopt;
}

}  // namespace rehome::console

namespace rehome {
namespace {

using console::Reply;
using console::RequestHead;

constexpr std::string_view session_path = "/v1/session";

class Console {
 public:
  Console(Wiring& wiring, console::PageFiles page, OpenMoveApi open_api, Key key)
      : wiring_(wiring), page_(std::move(page)), open_api_(std::move(open_api)), key_(std::move(key)) {}

  // Only the page's files and the two monitoring routes are public. For any other request, neither its route
  // nor its body is examined until it has been authenticated as an operator's.
  Reply reply_to(const RequestHead& head, console::Exchange& exchange, console::Connection& connection,
                 const std::stop_token& stop) {
    Task task(wiring_, stop);
    const Duration for_the_body = connection.begin_work();
    if (std::optional<Reply> reply = page_.reply_to(head)) return *reply;
    if (std::optional<Reply> reply = console::monitor_reply(head, monitor_.monitor_for(task))) return *reply;
    const Result<std::optional<TokenName>> name = head.token.empty()
                                                      ? console::Sessions(task, key_).operator_of(head)
                                                      : Tokens(task, key_).operator_with(head.token);
    if (!name) return logged("a token", head, console::reply_of(name.error()));
    if (!*name) return console::no_such_route();

    connection.await_client(for_the_body);
    const tl::expected<std::string, Reply> body = exchange.read_body(head);
    if (!body) return body.error();
    connection.begin_work();
    return logged((*name)->str(), head, answer(task, **name, head, *body));
  }

 private:
  Reply answer(Task& task, const TokenName& name, const RequestHead& head, std::string_view body) {
    // Only a token can begin a session. Otherwise a session could renew itself forever.
    if (head.target == session_path && head.method == "POST" && !head.token.empty())
      return console::Sessions(task, key_).begin(name, head);
    if (head.target == session_path && head.method == "DELETE") {
      const Result<Reply> ended = console::Sessions(task, key_).end(head);
      return ended ? *ended : console::reply_of(ended.error());
    }
    const std::unique_ptr<MoveApi> api = open_api_(task, name.str());
    return console::answer({*api, task, monitor_, drains_, name.str()}, head.method, head.target, body);
  }

  Reply logged(std::string_view who, const RequestHead& head, Reply reply) {
    const Level usual = head.is_read_only() || head.path().ends_with("/plan") ? Level::debug : Level::info;
    const std::string line = text("{}: {} {}: {} {} {}", who, head.method, head.path(), reply.status,
                                  reply.body["error"].as_string(), reply.cause);
    wiring_.log().write(reply.status >= 500 ? Level::warning : usual, escape_controls(trim(line)));
    return reply;
  }

  Wiring& wiring_;
  console::PageFiles page_;
  OpenMoveApi open_api_;
  Key key_;
  console::FleetMonitor monitor_;
  console::Drains drains_;
};

}  // namespace

std::unique_ptr<MoveApi> open_store_move_api(Task& task, const std::string& operator_name) {
  return std::make_unique<StoreMoveApi>(task, operator_name);
}

Result<HttpServer> start_console(Wiring& wiring, console::PageFiles page, OpenMoveApi open_api) {
  Key key = TRY(Key::load(wiring.config().box.key_file));
  const auto serving =
      std::make_shared<Console>(wiring, std::move(page), std::move(open_api), std::move(key));
  return HttpServer::start(wiring.config().console, "console", std::bind_front(&Console::reply_to, serving),
                           std::bind_front(&Log::write, &wiring.log()));
}

}  // namespace rehome
