#include "plugins/stores/store-s3/location.h"

#include <arpa/inet.h>

#include <algorithm>
#include <map>

#include "plugins/lib/store/store_keys.h"
#include "sdk/cpp/base/ascii.h"

namespace rehome::s3 {
namespace {

using Options = std::map<std::string, std::string, std::less<>>;

Failure malformed(std::string_view why) {
  return failure(Code::invalid, "the URL of an S3 store is malformed: {}", why);
}

bool is_address(int family, const std::string& host) {
  in6_addr parsed{};
  return ::inet_pton(family, host.c_str(), &parsed) == 1;
}

uint16_t usual_port(bool tls) { return tls ? 443 : 80; }

Result<Options> parse_options(std::string_view query) {
  Options options;
  for (const std::string_view option : split(query, '&')) {
    if (option.empty()) continue;
    const auto [name, value] = cut(option, "=");
    if (name != "endpoint" && name != "region" && name != "addressing")
      return malformed("its only options are endpoint, region and addressing");
    if (!options.emplace(name, percent_decode(value)).second) return malformed(text("it has {} twice", name));
  }
  return options;
}

Endpoint amazon_in(const std::string& region) {
  return {true, text("s3.{}.amazonaws.com{}", region, region.starts_with("cn-") ? ".cn" : ""), 443};
}

Status read_options(const Options& options, Location& location) {
  const auto endpoint = options.find("endpoint");
  const auto region = options.find("region");
  const bool is_amazon = endpoint == options.end();
  if (is_amazon && region == options.end())
    return malformed("add ?region=NAME for Amazon S3, or ?endpoint=URL for any other server");
  location.region = region != options.end() ? region->second : "us-east-1";
  if (!is_region_name(location.region)) return malformed("a region is letters, digits, '-' and '_'");
  location.endpoint = is_amazon ? amazon_in(location.region) : TRY(Endpoint::parse(endpoint->second));

  // Amazon's wildcard certificates do not cover a name with dots.
  location.virtual_host =
      is_amazon && is_made_of(location.bucket, "-") && location.bucket == lower_case(location.bucket);
  if (const auto addressing = options.find("addressing"); addressing != options.end()) {
    location.virtual_host = addressing->second == "virtual";
    if (!location.virtual_host && addressing->second != "path")
      return malformed("addressing is path or virtual");
  }
  if (location.virtual_host && location.endpoint.is_numeric())
    return malformed("virtual addressing needs an endpoint with a host name");
  return {};
}

}  // namespace

Result<Endpoint> Endpoint::parse(std::string_view url) {
  const Failure bad =
      malformed("write the endpoint as https://HOST or http://HOST:PORT, with no user or path");
  auto [scheme, authority] = cut(url, "://");
  if (scheme != "http" && scheme != "https") return bad;
  if (authority.ends_with('/')) authority.remove_suffix(1);

  const bool bracketed = authority.starts_with('[');
  const size_t colon = authority.find(':', bracketed ? authority.find(']') : 0);
  const std::string_view host = authority.substr(0, colon);
  Endpoint endpoint{scheme == "https", lower_case(bracketed ? host.substr(1, host.size() - 2) : host)};
  if (bracketed ? !host.ends_with(']') || !is_address(AF_INET6, endpoint.host) : !is_made_of(host, "-._"))
    return bad;
  const int64_t port = colon == std::string_view::npos ? usual_port(endpoint.tls)
                                                       : count_in(authority.substr(colon + 1)).value_or(0);
  if (port == 0 || port > UINT16_MAX) return bad;
  endpoint.port = static_cast<uint16_t>(port);
  return endpoint;
}

bool Endpoint::is_numeric() const { return is_address(AF_INET, host) || is_address(AF_INET6, host); }

std::string Endpoint::str() const {
  const std::string name = host.find(':') == std::string::npos ? host : text("[{}]", host);
  return port == usual_port(tls) ? name : text("{}:{}", name, port);
}

Result<Location> Location::parse(std::string_view url) {
  const auto [scheme, rest] = cut(url, "://");
  if (scheme != "s3") return malformed("store-s3 serves only s3://BUCKET/PREFIX");
  if (rest.find('@') != std::string_view::npos)
    return malformed("other boxes are shown it, so give keys in the environment or the plugin's config");
  const auto [path, query] = cut(rest, "?");
  auto [bucket, prefix] = cut(path, "/");
  if (prefix.ends_with('/')) prefix.remove_suffix(1);
  if (!is_key_segment(bucket) || !(prefix.empty() || is_key(prefix)))
    return malformed("the bucket and each part of the prefix are letters, digits, '-', '_' and '.'");

  Location location{std::string(bucket), prefix.empty() ? "" : text("{}/", prefix)};
  TRY(read_options(TRY(parse_options(query)), location));
  return location;
}

Endpoint Location::server() const {
  return {endpoint.tls, virtual_host ? text("{}.{}", bucket, endpoint.host) : endpoint.host, endpoint.port};
}

// Nothing in a bucket's name, a prefix or a key needs encoding.
std::string Location::path_of(std::string_view key) const {
  if (key.empty()) return virtual_host ? "/" : "/" + bucket;
  return text("{}/{}{}", virtual_host ? "" : "/" + bucket, prefix, key);
}

std::string Location::str() const {
  return text("s3://{}{}{}", bucket, prefix.empty() ? "" : "/", prefix.substr(0, prefix.size() - 1));
}

bool is_region_name(std::string_view name) { return name.size() <= 64 && is_made_of(name, "-_"); }

std::string percent_encode(std::string_view bytes) {
  std::string written;
  for (const char c : bytes) {
    written +=
        is_made_of({&c, 1}, "-._~") ? std::string(1, c) : text("%{:02X}", static_cast<unsigned char>(c));
  }
  return written;
}

std::string percent_decode(std::string_view written) {
  std::string bytes;
  while (!written.empty()) {
    const std::optional<int64_t> escaped =
        written.size() >= 3 && written.front() == '%' ? count_in(written.substr(1, 2), 16) : std::nullopt;
    bytes += escaped ? static_cast<char>(*escaped) : written.front();
    written.remove_prefix(escaped ? 3 : 1);
  }
  return bytes;
}

}  // namespace rehome::s3
