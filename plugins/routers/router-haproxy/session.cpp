#include "plugins/routers/router-haproxy/session.h"

#include <poll.h>

#include <array>
#include <cerrno>
#include <system_error>

namespace rehome::haproxy {
namespace {

constexpr int cancellation_lag_ms = 20;
constexpr size_t longest_reply = size_t{64} << 10U;
constexpr std::string_view prompt = "\n> ";

}  // namespace

Result<std::vector<std::string>> Session::ask(const std::vector<std::string>& commands) {
  TRY(context_.carry_on());
  const Deadline deadline(timeout_);
  const bool is_first = !socket_;
  if (is_first) TRY(connect(deadline));
  // With a prompt, HAProxy keeps the connection open and marks the end of each reply.
  TRY(send(text("{}{}\n", is_first ? "prompt\n" : "", join(commands, "\n")), deadline));
  if (is_first) TRY(next_reply(deadline));
  std::vector<std::string> replies;
  while (replies.size() < commands.size()) replies.push_back(TRY(next_reply(deadline)));
  return replies;
}

// A TCP connection that is refused later shows in the first send.
Status Session::connect(const Deadline& deadline) {
  socket_ = Fd(::socket(endpoint_.address.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!socket_) return unreachable(errno);
  if (::connect(socket_.get(), reinterpret_cast<const sockaddr*>(&endpoint_.address), endpoint_.size) == 0)
    return {};
  if (errno == EACCES) {
    return failure(Code::forbidden, "this user may not open the socket of HAProxy at {}", name());
  }
  return errno == EINPROGRESS ? await(POLLOUT, deadline) : unreachable(errno);
}

Status Session::send(std::string_view bytes, const Deadline& deadline) {
  while (!bytes.empty()) {
    TRY(await(POLLOUT, deadline));
    const ssize_t sent = ::send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (sent < 0 && errno != EAGAIN) return unreachable(errno);
    if (sent > 0) bytes.remove_prefix(static_cast<size_t>(sent));
  }
  return {};
}

Result<std::string> Session::next_reply(const Deadline& deadline) {
  while (unread_.find(prompt) == std::string::npos) {
    if (unread_.size() > longest_reply) return unreachable(EPROTO);
    TRY(await(POLLIN, deadline));
    std::array<char, 4096> chunk{};
    const ssize_t got = ::recv(socket_.get(), chunk.data(), chunk.size(), 0);
    if (got == 0) return unreachable(unread_.empty() ? ECONNRESET : EPROTO);
    if (got < 0 && errno != EAGAIN) return unreachable(errno);
    if (got > 0) unread_.append(chunk.data(), static_cast<size_t>(got));
  }
  const size_t end = unread_.find(prompt);
  std::string reply(trim(std::string_view(unread_).substr(0, end)));
  unread_.erase(0, end + prompt.size());
  return reply;
}

Status Session::await(short event, const Deadline& deadline) const {
  pollfd watched{socket_.get(), event};
  while (!deadline.passed()) {
    if (::poll(&watched, 1, cancellation_lag_ms) > 0) return {};
    TRY(context_.carry_on());
  }
  return unreachable(ETIMEDOUT);
}

Failure Session::unreachable(int error_number) const {
  return caused_by(waiting(Code::unavailable, "HAProxy at {} does not answer", name()),
                   std::generic_category().message(error_number));
}

}  // namespace rehome::haproxy
