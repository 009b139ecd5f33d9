// Bytes to and from one server, plain or under TLS. It raises no SIGPIPE.
#pragma once

#include <memory>

#include "plugins/stores/store-s3/socket.h"

struct ssl_ctx_st;
struct ssl_st;

namespace rehome::s3 {

// The authorities that a server's certificate must come from.
using Trust = std::shared_ptr<ssl_ctx_st>;
// With an empty path, the system's.
Result<Trust> load_trust(const Path& ca_file);

class Channel {
 public:
  // Under TLS the certificate must be for the endpoint's host, be that a name or an address, local or not.
  static Result<Channel> open(const Endpoint& endpoint, const Trust& trust, const Patience& patience);

  const Endpoint& endpoint() const { return endpoint_; }
  Status send(std::string_view bytes, const Patience& patience);
  // Gives 0 when the server has closed the connection.
  Result<size_t> receive(std::span<char> buffer, const Patience& patience);
  // Whether the server has neither closed it nor sent anything since the last `receive`.
  bool is_quiet() const;

 private:
  // What one system call or TLS operation came to: a count, or else the events to wait for.
  struct Step {
    size_t count = 0;
    short awaited = 0;
  };

  Channel(Endpoint endpoint, Fd socket) : endpoint_(std::move(endpoint)), socket_(std::move(socket)) {}
  Status shake_hands(const Trust& trust, const Patience& patience);
  Result<size_t> drive(const std::function<Result<Step>()>& step, const Patience& patience);
  Result<Step> plain_step(ssize_t returned, short awaited) const;
  Result<Step> tls_step(const std::function<int(size_t*)>& operation) const;

  Endpoint endpoint_;
  Fd socket_;
  std::shared_ptr<ssl_st> tls_;
};

}  // namespace rehome::s3
