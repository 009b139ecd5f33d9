#include "sdk/cpp/http/stream.h"

#include <poll.h>

#include "sdk/cpp/http/connection.h"

namespace rehome::http {

Fallible<Stream> Stream::open(const Origin& origin, const Trust& trust, Timeouts timeouts) {
  Stream stream(origin, std::move(timeouts));
  stream.connection_ = std::make_shared<Connection>(origin, trust);
  stream.connection_->set(CURLOPT_CONNECT_ONLY, 1L);
  TRY(stream.connection_->perform(stream.timeouts_));
  return stream;
}

// libcurl cannot add TLS to a connection, but it can make a TLS connection on a socket that it is given.
Fallible<> Stream::start_tls(const Trust& trust) {
  const std::shared_ptr<Connection> plain = connection_;
  connection_ = std::make_shared<Connection>(Origin{true, origin_.host, origin_.port}, trust);
  connection_->set(CURLOPT_CONNECT_ONLY, 1L);
  connection_->take_over(*plain);
  // Naming the peer's address saves a second name lookup.
  std::string rule = text("::{}:", Origin{true, plain->get<const char*>(CURLINFO_PRIMARY_IP), 443});
  const curl_slist rules{rule.data(), nullptr};
  connection_->set(CURLOPT_CONNECT_TO, &rules);
  return connection_->perform(timeouts_);
}

Fallible<> Stream::send(std::string_view bytes) {
  while (!bytes.empty()) {
    size_t count = 0;
    TRY(repeat(POLLOUT, [&] {
      return libcurl().easy_send(connection_->handle(), bytes.data(), bytes.size(), &count);
    }));
    bytes.remove_prefix(count);
  }
  return {};
}

Fallible<std::string> Stream::receive() {
  std::array<char, 4096> buffer{};
  size_t count = 0;
  TRY(repeat(POLLIN, [&] {
    return libcurl().easy_recv(connection_->handle(), buffer.data(), buffer.size(), &count);
  }));
  return std::string(buffer.data(), count);
}

std::string Stream::local_address() const { return connection_->get<const char*>(CURLINFO_LOCAL_IP); }

Fallible<> Stream::repeat(short events, const std::function<int()>& call) {
  while (!timeouts_.is_cancelled()) {
    const auto code = static_cast<CURLcode>(call());
    if (code == CURLE_OK) return {};
    // At this point CURLE_UNSUPPORTED_PROTOCOL is libcurl's code for a connection that it has found closed.
    if (code == CURLE_UNSUPPORTED_PROTOCOL) return tl::unexpected(Fault{Fault::Kind::closed});
    if (code != CURLE_AGAIN) return tl::unexpected(connection_->fault_of(code));
    connection_->is_ready(events, poll_interval_ms);
  }
  return tl::unexpected(Fault{Fault::Kind::cancelled});
}

}  // namespace rehome::http
