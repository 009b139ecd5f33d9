#include "plugins/lib/runtime/http.h"

#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>

#include <cerrno>
#include <system_error>

#include "plugins/lib/runtime/listening.h"
#include "sdk/cpp/http/client.h"
#include "sdk/internal/os/files.h"

namespace rehome::runtime {
namespace {

constexpr int give_up_interval_ms = 10;
constexpr size_t largest_response_head = size_t{256} << 10U;

Failure no_connection(int64_t port, std::string cause) {
  return caused_by(waiting(Code::unavailable, "port {} of 127.0.0.1 accepts no connection", port),
                   std::move(cause));
}

bool await_socket(const Fd& socket, short event, const GiveUp& give_up) {
  pollfd watched{socket.get(), event};
  while (::poll(&watched, 1, give_up_interval_ms) <= 0) {
    if (give_up()) return false;
  }
  return true;
}

Result<Fd> connect_to_app(int64_t port, const GiveUp& give_up) {
  Fd socket(::socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  const sockaddr_in address{AF_INET, htons(static_cast<uint16_t>(port)), {htonl(INADDR_LOOPBACK)}};
  if (!socket || (::connect(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 &&
                  errno != EINPROGRESS))
    return no_connection(port, std::generic_category().message(errno));
  int error = ETIMEDOUT;
  socklen_t size = sizeof error;
  if (await_socket(socket, POLLOUT, give_up)) ::getsockopt(socket.get(), SOL_SOCKET, SO_ERROR, &error, &size);
  if (error != 0) return no_connection(port, "");
  return socket;
}

// Escapes the bytes that cannot stand in a request line, and leaves existing escapes alone.
std::string request_target(std::string_view path) {
  std::string target = path.starts_with('/') ? "" : "/";
  for (const char c : path) {
    const auto byte = static_cast<unsigned char>(c);
    target += byte > ' ' && byte <= '~' ? std::string(1, c) : text("%{:02X}", byte);
  }
  return target;
}

}  // namespace

Status try_connection(int64_t port, const GiveUp& give_up) {
  TRY(connect_to_app(port, give_up));
  return {};
}

Status try_being_accepted(int64_t port, const GiveUp& give_up) {
  const Fd socket = TRY(connect_to_app(port, give_up));
  const int64_t own_port = local_port_of(socket.get());
  // This tells the app that no request will come, which makes nearly every server close the connection.
  ::shutdown(socket.get(), SHUT_WR);
  if (await_socket(socket, POLLIN, give_up) || !awaits_accept(own_port).value_or(false)) return {};
  return waiting(Code::unavailable, "the app listens on port {}, but takes no connection from its queue",
                 port);
}

Result<int> send_request(const HttpRequest& request, const GiveUp& give_up) {
  http::Request message{.method = request.method,
                        .target = request_target(request.path),
                        .headers = {request.headers.begin(), request.headers.end()},
                        .max_head_size = largest_response_head};
  message.headers["User-Agent"] = "rehome";
  if (request.method == "POST") message.body = http::Body::of("");
  std::optional<Deadline> body_deadline;
  message.on_head = [&](const http::Response&) {
    body_deadline = Deadline(request.body_patience);
    return http::BodyUse::stream;
  };
  const GiveUp is_over = [&] { return (body_deadline && body_deadline->passed()) || give_up(); };

  http::Client client({.tls = false, .host = "127.0.0.1", .port = static_cast<uint16_t>(request.port)});
  const http::Exchange done = client.send(message, {.is_cancelled = is_over});
  if (done.response.status != 0) return done.response.status;
  if (!done.may_have_been_sent) return no_connection(request.port, done.fault->cause);
  return caused_by(failure(Code::unavailable, "port {} gave no HTTP response", request.port),
                   done.fault->cause);
}

}  // namespace rehome::runtime
