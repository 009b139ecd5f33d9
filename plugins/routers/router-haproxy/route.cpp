#include "plugins/routers/router-haproxy/route.h"

#include <algorithm>
#include <charconv>

#include "sdk/cpp/base/encoding.h"

namespace rehome::haproxy {
namespace {

// What HAProxy says goes back into commands, where a space, ';' or '\' would be syntax.
bool is_word(std::string_view word) {
  return !word.empty() && std::all_of(word.begin(), word.end(),
                                      [](char c) { return c > ' ' && c <= '~' && c != ';' && c != '\\'; });
}

}  // namespace

Result<Route> Route::open(const Context& context, const Endpoint& endpoint, const Config& config,
                          const HostName& host) {
  Route route(Session(context, endpoint, config.timeout), config, host);
  TRY(route.read());
  return route;
}

Status Route::read() {
  const std::vector<std::string> replies =
      TRY(session_.ask({"show cli level", text("rehome show {}", host_)}));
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
  place_ = text("{},{}", fields[0], fields[1]);
  if (fields.size() == 3) pause_ = fields[2];
  return {};
}

Status Route::write() {
  const std::string change = text("{} map {} {} {}{}{}", listed_ ? "set" : "add", map_, host_, place_,
                                  pause_.empty() ? "" : ",", pause_);
  const std::vector<std::string> replies = TRY(session_.ask({change, text("rehome save {}", host_)}));
  if (!replies[0].empty()) return unexpected(replies[0]);
  listed_ = true;
  return check_saved(replies[1]);
}

Status Route::rehearse() {
  TRY(require_place());
  const std::vector<std::string> replies =
      TRY(session_.ask({counting(host_.str()), text("rehome save {}", host_)}));
  TRY(count_in(replies[0]));
  return check_saved(replies[1]);
}

Status Route::pause() {
  // The requests that are held already are counted under the id that they found.
  if (pause_.empty()) pause_ = random_id("paused-");
  return write();
}

Status Route::point(const std::string& address, int64_t port) {
  place_ = text("{},{}", address, port);
  return write();
}

Status Route::resume() {
  TRY(require_place());
  pause_.clear();
  return write();
}

// The counts are not of one instant. A held request that comes or goes between them must not hide another.
Result<int64_t> Route::in_flight() {
  const std::vector<std::string> replies =
      TRY(session_.ask({counting(pause_), counting(host_.str()), counting(pause_)}));
  const int64_t held_before = TRY(count_in(replies[0]));
  const int64_t all = TRY(count_in(replies[1]));
  const int64_t held_after = TRY(count_in(replies[2]));
  return std::max<int64_t>(0, all - std::min(held_before, held_after));
}

Status Route::require_place() const {
  if (!place_.empty()) return {};
  return failure(Code::not_found, "HAProxy at {} has no route for {}; add the line `{} ADDRESS,PORT` to {}",
                 session_.name(), host_, host_, map_);
}

Status Route::check_saved(const std::string& reply) const {
  if (reply == "saved") return {};
  return caused_by(
      waiting(Code::unavailable, "HAProxy at {} cannot save its routes in {}", session_.name(), map_),
      escape_controls(reply));
}

std::string Route::counting(const std::string& key) const {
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
