// IP addresses as the edge's config and messages write them, and listening on them.
#pragma once

#include <netinet/in.h>

#include <array>

#include "sdk/internal/os/files.h"

namespace rehome::edge {

// An IPv6 address, or an IPv4 address in its mapped form.
using Ip = std::array<unsigned char, 16>;

std::optional<Ip> parse_ip(const std::string& written);
// Takes the 4 or 16 bytes of an address.
Ip ip_from_bytes(std::string_view bytes);
// Writes a mapped address as IPv4.
std::string ip_text(const Ip& ip);

// An address, or a network such as 10.0.0.0/8.
struct Network {
  static std::optional<Network> parse(std::string_view written);
  bool contains(const Ip& other) const;

  Ip ip{};
  size_t bits = 0;
};

// HOST:PORT, where an IPv6 address is in brackets.
struct Endpoint {
  static std::optional<Endpoint> parse(std::string_view written);
  std::string str() const;

  std::string host;  // A name or an IP address, without brackets.
  uint16_t port = 0;
};

// Returns a socket that listens on `address`, whose host must be an IP address. With `both_families`, a
// socket on [::] also takes IPv4. Waits with Code::conflict if the address is in use.
Result<Fd> listen_on(const std::string& address, bool both_families = true);
// Looks up the host of `address`, and returns its IP addresses as IP:PORT.
Result<std::vector<std::string>> resolve(const std::string& address);

}  // namespace rehome::edge
