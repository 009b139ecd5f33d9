#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "plugins/lib/pager/config.h"
#include "plugins/lib/pager/socket.h"

struct ssl_st;

namespace rehome::pager {

// Whose certificates are believed: those of the config's `ca_file`, or else the system's. They are read for
// each connection, so a renewed file needs no restart.
struct Trust {
  // Throws if there is a file that cannot be used, or that `uses_tls` says would protect nothing.
  static Trust from(const Config& config, bool uses_tls);

  std::string ca_file;
};

// TLS 1.2 or later over a socket, which must outlive it. OpenSSL sees only buffers, so that the socket's
// deadline bounds the handshake too.
class Tls {
 public:
  // Throws unless the server shows a trusted certificate for `host`, a name or an IP address.
  Tls(Socket& socket, const std::string& host, const Trust& trust);

  void send(std::string_view bytes);
  // Waits for some bytes. None means that the other end has closed.
  std::string receive();

 private:
  // Repeats an OpenSSL call, carrying bytes to and from the socket, until it gives a count. 0 is the end.
  template <class Step>
  int drive(Step step);
  void flush();
  Problem failure() const;

  Socket* socket_;
  std::unique_ptr<ssl_st, void (*)(ssl_st*)> session_;
};

}  // namespace rehome::pager
