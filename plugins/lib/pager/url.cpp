#include "plugins/lib/pager/url.h"

#include "plugins/lib/pager/text.h"

namespace rehome::pager {
namespace {

// Takes all that comes before the first of `stops`.
std::string_view take_until(std::string_view& rest, std::string_view stops) {
  const std::string_view taken = rest.substr(0, rest.find_first_of(stops));
  rest.remove_prefix(taken.size());
  return taken;
}

Address address_of(std::string_view authority, uint16_t usual_port) {
  if (authority.find('@') != std::string_view::npos)
    throw invalid("`url` may not hold a user name or password");
  const bool is_bracketed = authority.starts_with('[') && authority.find(']') != std::string_view::npos;
  const std::string_view host =
      is_bracketed ? take_until(authority, "]").substr(1) : take_until(authority, ":");
  if (is_bracketed) authority.remove_prefix(1);
  if (!Address::is_host(host)) throw invalid("`url` has no valid host");
  if (authority.empty()) return {std::string(host), usual_port};
  const size_t port = authority.starts_with(':') ? parse_number(authority.substr(1)).value_or(0) : 0;
  if (port == 0 || port > UINT16_MAX) throw invalid("`url` has no valid port");
  return {std::string(host), static_cast<uint16_t>(port)};
}

}  // namespace

Url Url::parse(std::string_view written) {
  if (!is_printable_ascii(written) || written.find_first_of(" #") != std::string_view::npos)
    throw invalid("`url` has a space, a # or a character that is not plain ASCII; percent-encode it");
  const std::string scheme = lower_case(take_until(written, ":"));
  if ((scheme != "https" && scheme != "http") || !written.starts_with("://"))
    throw invalid("`url` must begin with https:// or http://");
  written.remove_prefix(3);
  Url url;
  url.is_secure = scheme == "https";
  url.authority = take_until(written, "/?");
  url.address = address_of(url.authority, url.is_secure ? 443 : 80);
  url.path = written.starts_with('/') ? take_until(written, "?") : "/";
  url.query = written;
  return url;
}

}  // namespace rehome::pager
