// Parses the http:// and https:// URLs in configs and on the command line, for the HTTP client.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <tl/expected.hpp>

namespace rehome::http {

// A server to connect to.
struct Origin {
  bool tls = true;
  std::string host;  // A name or an IP address. An IPv6 address has no brackets.
  uint16_t port = 0;

  // Whether the host is an IP address.
  bool is_numeric() const;
  // Whether the host is localhost, ::1 or an address in 127.0.0.0/8.
  bool is_loopback() const;
  // Returns the value for a Host header: the host, and the port unless it is the scheme's default.
  std::string str() const;
  // Returns "http://" or "https://", followed by str().
  std::string url() const;
  bool operator==(const Origin&) const = default;
};

// Whether `host` is a well-formed name, or an IP address without brackets.
bool is_host(std::string_view host);

struct Url {
  // The part that made a URL invalid. Callers write their own messages, which must not quote the URL,
  // because a URL can hold a secret.
  enum class Defect {
    characters,  // It has a space, a '#' or a byte that is not printable ASCII.
    scheme,
    login,  // It has a user name or password.
    host,
    port,
  };

  // Puts the host into lower case. The path and the query stay exactly as they were written.
  static tl::expected<Url, Defect> parse(std::string_view written);

  Origin origin;
  std::string path;   // Begins with '/'.
  std::string query;  // Empty, or begins with '?'.
};

}  // namespace rehome::http
