#include "sdk/cpp/http/url.h"

#include <arpa/inet.h>

#include "sdk/cpp/base/ascii.h"
#include "sdk/cpp/base/error.h"

namespace rehome::http {
namespace {

bool is_address(int family, const std::string& host) {
  in6_addr parsed{};
  return ::inet_pton(family, host.c_str(), &parsed) == 1;
}

uint16_t default_port(bool tls) { return tls ? 443 : 80; }

tl::expected<Origin, Url::Defect> parse_authority(bool tls, std::string_view authority) {
  if (authority.find('@') != std::string_view::npos) return tl::unexpected(Url::Defect::login);
  const bool bracketed = authority.starts_with('[');
  const size_t colon = authority.find(':', bracketed ? authority.find(']') : 0);
  const std::string_view written = authority.substr(0, colon);
  const std::string host = ascii_lower(bracketed ? written.substr(1, written.size() - 2) : written);
  if (bracketed ? !written.ends_with(']') || !is_address(AF_INET6, host) : !is_host(host))
    return tl::unexpected(Url::Defect::host);
  const int64_t port = colon == std::string_view::npos
                           ? default_port(tls)
                           : parse_digits(authority.substr(colon + 1)).value_or(0);
  if (port == 0 || port > UINT16_MAX) return tl::unexpected(Url::Defect::port);
  return Origin{tls, host, static_cast<uint16_t>(port)};
}

}  // namespace

bool Origin::is_numeric() const { return is_address(AF_INET, host) || is_address(AF_INET6, host); }

bool Origin::is_loopback() const {
  return host == "localhost" || host == "::1" || (is_numeric() && host.starts_with("127."));
}

std::string Origin::str() const {
  const std::string name = host.find(':') == std::string::npos ? host : text("[{}]", host);
  return port == default_port(tls) ? name : text("{}:{}", name, port);
}

std::string Origin::url() const { return (tls ? "https://" : "http://") + str(); }

bool is_host(std::string_view host) {
  // OpenSSL would take a name with a leading dot to match the certificate of any subdomain.
  if (is_alphanumeric(host, "-._")) return !host.starts_with('.');
  return is_alphanumeric(host, ":.") && is_address(AF_INET6, std::string(host));
}

tl::expected<Url, Url::Defect> Url::parse(std::string_view written) {
  if (!is_printable_ascii(written) || written.find_first_of(" #") != std::string_view::npos)
    return tl::unexpected(Defect::characters);
  const auto [scheme, rest] = split_once(written, "://");
  const bool tls = ascii_lower(scheme) == "https";
  if (!tls && ascii_lower(scheme) != "http") return tl::unexpected(Defect::scheme);
  const std::string_view authority = rest.substr(0, rest.find_first_of("/?"));
  const std::string_view target = rest.substr(authority.size());
  const std::string_view path = target.substr(0, target.find('?'));
  Origin origin = TRY(parse_authority(tls, authority));
  return Url{std::move(origin), std::string(path.empty() ? "/" : path),
             std::string(target.substr(path.size()))};
}

}  // namespace rehome::http
