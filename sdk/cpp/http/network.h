// The types that the HTTP client (client.h) and the byte stream (stream.h) share: failures, timeouts and
// trusted certificates.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "sdk/cpp/base/time.h"

struct x509_store_st;

namespace rehome::http {

// Why a network operation did not complete. Callers decide by `kind`, and write their own messages.
struct Fault {
  enum class Kind {
    cancelled,    // One of the caller's callbacks asked to stop.
    bad_ca_file,  // The trusted certificates cannot be read.
    unresolved,   // The server's name cannot be resolved.
    unreachable,  // No connection was made, directly or through the proxy.
    tls_failed,   // The TLS handshake failed, for a reason other than the next three.
    untrusted,    // No trusted authority has signed the server's certificate.
    wrong_host,   // The certificate is for another host.
    expired,      // The certificate has expired, or is not valid yet.
    timed_out,    // One of the Timeouts ran out.
    closed,       // The server closed the connection before the end of its response.
    broken,       // The connection was reset, or failed in another way.
    not_http,
    too_large,  // The response exceeds a limit of the request.
  };

  Kind kind = Kind::broken;
  // Details for the log, often in libcurl's words. They may name a host, but never a path or a login.
  std::string cause;
};

template <class T = void>
using Fallible = tl::expected<T, Fault>;

struct Timeouts {
  // For the name lookup, the connection, the proxy's tunnel and the TLS handshake together. Must be above 0.
  Duration connect = 24h;
  // How long an HTTP request may go without sending or receiving anything, once it is connected.
  Duration stall = 24h;
  // Called on the caller's thread at least every 10 ms, also during the name lookup. Returning true ends the
  // operation. It must not throw.
  std::function<bool()> is_cancelled = [] { return false; };
};

// The certificate authorities to trust. Copies share the loaded certificates, and any thread may use them.
struct Trust {
  // Reads a PEM file. An empty path stands for the system's authorities, which OpenSSL lets SSL_CERT_FILE
  // and SSL_CERT_DIR replace.
  static Fallible<Trust> load(const Path& ca_file);

  std::shared_ptr<x509_store_st> authorities;  // Null trusts nothing, which is enough without TLS.
  // Whether the host must be among the subject alternative names. Otherwise the common name counts, in a
  // certificate that lists no DNS name.
  bool needs_alt_name = false;
};

// Loads libcurl now, so that the first request does not spend about 10 ms on that. Any thread may call it.
// A failure is reported by the first request.
void preload();

}  // namespace rehome::http
