#include "plugins/routers/router-haproxy/route.h"

#include <poll.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <charconv>
#include <system_error>

#include "sdk/cpp/base/encoding.h"

namespace rehome::haproxy {
namespace {

constexpr int cancellation_lag_ms = 20;
constexpr size_t longest_reply = size_t{64} << 10U;
constexpr std::string_view prompt = "\n> ";

// Parts of HAProxy's replies are used in later commands, where a space, ';' or a backslash would be syntax.
bool is_word(std::string_view word) {
  return !word.empty() && std::all_of(word.begin(), word.end(),
                                      [](char c) { return c > ' ' && c <= '~' && c != ';' && c != '\\'; });
}

}  // namespace

Result<std::vector<std::string>> Session::run_commands(const std::vector<std::string>& commands) {
  TRY(context_.check_not_cancelled());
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
    TRY(context_.check_not_cancelled());
  }
  return unreachable(ETIMEDOUT);
}

Failure Session::unreachable(int error_number) const {
  return caused_by(waiting(Code::unavailable, "HAProxy at {} does not answer", name()),
                   std::generic_category().message(error_number));
}

Result<Route> Route::open(const Context& context, const Endpoint& endpoint, const Config& config,
                          const HostName& host) {
  Route route(Session(context, endpoint, config.timeout), config, host);
  TRY(route.read());
  return route;
}

Status Route::read() {
  const std::vector<std::string> replies =
      TRY(session_.run_commands({"show cli level", text("rehome show {}", host_)}));
  if (replies[0] == "user" || replies[0] == "operator") {
    return failure(Code::forbidden, "the socket of HAProxy at {} lacks `level admin`", session_.name());
  }
  if (replies[0] != "admin") return unexpected(replies[0]);
  if (replies[1].starts_with("Unknown command")) {
    return failure(Code::invalid, "HAProxy at {} has not loaded rehome.lua", session_.name());
  }
  const std::vector<std::string_view> words = split(replies[1], ' ');
  if (words.size() < 3 || words[0] != "route" || !is_word(words[1])) return unexpected(replies[1]);
  map_ = words[1];
  listed_ = words[2] != "none";
  const std::vector<std::string_view> fields = split(words[2], ',');
  if (fields.size() < 2 || fields.size() > 3 || !std::all_of(fields.begin(), fields.end(), is_word))
    return {};
  destination_ = text("{},{}", fields[0], fields[1]);
  if (fields.size() == 3) pause_id_ = fields[2];
  return {};
}

Status Route::write() {
  const std::string change = text("{} map {} {} {}{}{}", listed_ ? "set" : "add", map_, host_, destination_,
                                  pause_id_.empty() ? "" : ",", pause_id_);
  const std::vector<std::string> replies =
      TRY(session_.run_commands({change, text("rehome save {}", host_)}));
  if (!replies[0].empty()) return unexpected(replies[0]);
  listed_ = true;
  return check_saved(replies[1]);
}

Status Route::check_can_pause() {
  TRY(require_destination());
  const std::vector<std::string> replies =
      TRY(session_.run_commands({count_command(host_.str()), text("rehome save {}", host_)}));
  TRY(count_in(replies[0]));
  return check_saved(replies[1]);
}

Status Route::pause() {
  // Keep an existing id, because the requests that are already held are counted under it.
  if (pause_id_.empty()) pause_id_ = random_id("paused-");
  return write();
}

Status Route::point(const std::string& address, int64_t port) {
  destination_ = text("{},{}", address, port);
  return write();
}

Status Route::settle(const std::string& address, int64_t port) {
  if (destination_ != text("{},{}", address, port)) return point(address, port);
  // An earlier attempt may have changed the map and not its file.
  return check_saved(TRY(session_.run_commands({text("rehome save {}", host_)})).front());
}

Status Route::remove(const std::string& address) {
  if (listed_ && !destination_.starts_with(address + ",")) return {};
  if (listed_) TRY(session_.run_commands({text("del map {} {}", map_, host_)}));
  return check_saved(TRY(session_.run_commands({text("rehome save {}", host_)})).front());
}

Status Route::resume() {
  TRY(require_destination());
  pause_id_.clear();
  return write();
}

// Subtracts the held requests from all requests. The counts are not taken at one instant, so the held ones
// are counted twice: one that comes or goes in between must not hide a request in flight.
Result<int64_t> Route::in_flight() {
  const std::vector<std::string> replies = TRY(session_.run_commands(
      {count_command(pause_id_), count_command(host_.str()), count_command(pause_id_)}));
  const int64_t held_before = TRY(count_in(replies[0]));
  const int64_t all = TRY(count_in(replies[1]));
  const int64_t held_after = TRY(count_in(replies[2]));
  return std::max<int64_t>(0, all - std::min(held_before, held_after));
}

Status Route::require_destination() const {
  if (!destination_.empty()) return {};
  return failure(Code::not_found, "HAProxy at {} has no route for {}; add the line `{} ADDRESS,PORT` to {}",
                 session_.name(), host_, host_, map_);
}

Status Route::check_saved(const std::string& reply) const {
  if (reply == "saved") return {};
  return caused_by(
      waiting(Code::unavailable, "HAProxy at {} cannot save its routes in {}", session_.name(), map_),
      escape_controls(reply));
}

std::string Route::count_command(const std::string& key) const {
  return text("show table {} key {}", config_.backend, key);
}

Result<int64_t> Route::count_in(const std::string& reply) const {
  // A key that nobody has used has no line.
  if (reply.empty()) return 0;
  constexpr std::string_view field = " conn_cur=";
  const size_t at = reply.find(field);
  if (at == std::string::npos) {
    return caused_by(
        failure(Code::not_found, "HAProxy at {} has no backend {} with a stick table of conn_cur",
                session_.name(), config_.backend),
        escape_controls(reply));
  }
  const std::string_view digits = std::string_view(reply).substr(at + field.size());
  int64_t count = 0;
  if (std::from_chars(digits.begin(), digits.end(), count).ec != std::errc()) return unexpected(reply);
  return count;
}

Failure Route::unexpected(const std::string& reply) const {
  return caused_by(failure(Code::other, "HAProxy at {} gave an unexpected reply", session_.name()),
                   escape_controls(reply.substr(0, 200)));
}

}  // namespace rehome::haproxy
