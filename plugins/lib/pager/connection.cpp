#include "plugins/lib/pager/connection.h"

namespace rehome::pager {

void Connection::start_tls(const Trust& trust) {
  // Anyone on the path can have written these, and they would pass for the verified server's words.
  if (!unread_.empty()) throw forbidden("the service sent more in the clear when TLS was to begin");
  tls_.emplace(socket_, host_, trust);
}

void Connection::write(std::string_view bytes) { tls_ ? tls_->send(bytes) : socket_.send(bytes); }

std::string Connection::read_line() {
  while (unread_.find('\n') == std::string::npos) {
    if (!read_more()) throw unavailable("the service closed the connection without an answer");
  }
  std::string line = read(unread_.find('\n') + 1);
  line.resize(line.size() - (line.ends_with("\r\n") ? 2 : 1));
  return line;
}

std::string Connection::read(size_t count) {
  while (unread_.size() < count && read_more()) continue;
  std::string bytes = unread_.substr(0, count);
  unread_.erase(0, count);
  return bytes;
}

bool Connection::read_more() {
  constexpr size_t most = size_t{64} << 10U;
  const std::string bytes = tls_ ? tls_->receive() : socket_.receive();
  received_ += bytes.size();
  if (received_ > most) throw unavailable("the service's answer is too long");
  unread_ += bytes;
  return !bytes.empty();
}

}  // namespace rehome::pager
