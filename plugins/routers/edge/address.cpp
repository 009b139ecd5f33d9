#include "plugins/routers/edge/address.h"

#include <arpa/inet.h>
#include <netdb.h>

#include <cstring>
#include <memory>

#include "sdk/cpp/base/ascii.h"

namespace rehome::edge {
namespace {

constexpr size_t mapped_prefix = 12;
constexpr Ip mapped_zero{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xFF, 0xFF};

using Found = std::unique_ptr<addrinfo, void (*)(addrinfo*)>;

Result<Found> look_up(const std::string& address, int flags) {
  const std::optional<Endpoint> endpoint = Endpoint::parse(address);
  if (!endpoint) return failure(Code::invalid, "an address is not of the form HOST:PORT");
  const addrinfo hints{.ai_flags = flags | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  const int error =
      ::getaddrinfo(endpoint->host.c_str(), std::to_string(endpoint->port).c_str(), &hints, &found);
  if (error != 0)
    return waiting(Code::unavailable, "{} cannot be looked up: {}", endpoint->host, ::gai_strerror(error));
  return Found(found, ::freeaddrinfo);
}

}  // namespace

std::optional<Ip> parse_ip(const std::string& written) {
  Ip ip = mapped_zero;
  if (::inet_pton(AF_INET, written.c_str(), &ip[mapped_prefix]) == 1) return ip;
  return ::inet_pton(AF_INET6, written.c_str(), ip.data()) == 1 ? std::optional(ip) : std::nullopt;
}

Ip ip_from_bytes(std::string_view bytes) {
  Ip ip = mapped_zero;
  std::memcpy(&ip.at(ip.size() - bytes.size()), bytes.data(), bytes.size());
  return ip;
}

std::string ip_text(const Ip& ip) {
  std::array<char, INET6_ADDRSTRLEN> written{};
  const bool is_v4 = std::equal(ip.begin(), ip.begin() + mapped_prefix, mapped_zero.begin());
  ::inet_ntop(is_v4 ? AF_INET : AF_INET6, &ip[is_v4 ? mapped_prefix : 0], written.data(), written.size());
  return written.data();
}

std::optional<Network> Network::parse(std::string_view written) {
  const auto [address, length] = split_once(written, "/");
  const std::optional<Ip> ip = parse_ip(std::string(address));
  const int64_t most = address.find(':') == std::string_view::npos ? 32 : 128;
  const std::optional<int64_t> bits = address == written ? most : parse_digits(length);
  if (!ip || !bits || *bits > most) return std::nullopt;
  return Network{*ip, static_cast<size_t>(128 - most + *bits)};
}

bool Network::contains(const Ip& other) const {
  const size_t whole = bits / 8;
  if (!std::equal(ip.begin(), ip.begin() + whole, other.begin())) return false;
  return bits % 8 == 0 || (ip.at(whole) ^ other.at(whole)) >> (8 - bits % 8) == 0;
}

std::optional<Endpoint> Endpoint::parse(std::string_view written) {
  const size_t colon = written.rfind(':');
  if (colon == std::string_view::npos) return std::nullopt;
  const int64_t port = parse_digits(written.substr(colon + 1)).value_or(0);
  std::string host(written.substr(0, colon));
  const bool is_bracketed = host.starts_with('[') && host.ends_with(']');
  if (is_bracketed) host = host.substr(1, host.size() - 2);
  if (port == 0 || port > UINT16_MAX ||
      !(is_bracketed ? parse_ip(host).has_value() : is_alphanumeric(host, ".-_")))
    return std::nullopt;
  return Endpoint{host, static_cast<uint16_t>(port)};
}

std::string Endpoint::str() const {
  return host.find(':') == std::string::npos ? text("{}:{}", host, port) : text("[{}]:{}", host, port);
}

Result<Fd> listen_on(const std::string& address, bool both_families) {
  const Found found = TRY(look_up(address, AI_NUMERICHOST));
  Fd socket(::socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const int yes = 1;
  const int only_v6 = both_families ? 0 : 1;
  ::setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
  if (found->ai_family == AF_INET6)
    ::setsockopt(socket.get(), IPPROTO_IPV6, IPV6_V6ONLY, &only_v6, sizeof only_v6);
  // The kernel lowers the backlog to its own limit.
  if (socket && ::bind(socket.get(), found->ai_addr, found->ai_addrlen) == 0 &&
      ::listen(socket.get(), UINT16_MAX) == 0)
    return socket;
  const int error = errno;
  return waiting(error == EADDRINUSE ? Code::conflict : Code::unavailable, "the edge cannot listen on {}: {}",
                 address, std::generic_category().message(error));
}

Result<std::vector<std::string>> resolve(const std::string& address) {
  const Found found = TRY(look_up(address, 0));
  std::vector<std::string> all;
  for (const addrinfo* each = found.get(); each != nullptr; each = each->ai_next) {
    std::array<char, NI_MAXHOST> host{};
    if (::getnameinfo(each->ai_addr, each->ai_addrlen, host.data(), host.size(), nullptr, 0,
                      NI_NUMERICHOST) == 0)
      all.push_back(Endpoint{host.data(), Endpoint::parse(address).value().port}.str());
  }
  return all;
}

}  // namespace rehome::edge
