// A TCP or TLS connection for a protocol other than HTTP. pager-smtp uses it. It has the name lookup, the
// cancellation and the certificate checks of the HTTP client, and never uses a proxy.
#pragma once

#include "sdk/cpp/http/network.h"
#include "sdk/cpp/http/url.h"

namespace rehome::http {

class Connection;

// One thread at a time may use it. Only Timeouts::is_cancelled limits send() and receive(). After a fault the
// stream may only be destroyed.
class Stream {
 public:
  Stream(Stream&&) = default;
  Stream& operator=(Stream&&) = default;

  // Connects, and makes the TLS handshake if `origin.tls` is set.
  static Fallible<Stream> open(const Origin& origin, const Trust& trust, Timeouts timeouts);

  // Makes the TLS handshake on a stream that was opened without TLS. It may be called once.
  Fallible<> start_tls(const Trust& trust);
  // Blocks until all of the bytes are sent.
  Fallible<> send(std::string_view bytes);
  // Waits for some bytes. An empty result means that the server has closed the connection.
  Fallible<std::string> receive();
  // Returns the IP address of this end, without brackets.
  std::string local_address() const;

 private:
  Stream(Origin origin, Timeouts timeouts) : origin_(std::move(origin)), timeouts_(std::move(timeouts)) {}
  // Repeats a call of libcurl's send or receive function until it has a result, and waits for `events`
  // in between.
  Fallible<> repeat(short events, const std::function<int()>& call);

  Origin origin_;
  Timeouts timeouts_;
  std::shared_ptr<Connection> connection_;
};

}  // namespace rehome::http
