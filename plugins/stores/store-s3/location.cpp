#include "plugins/stores/store-s3/location.h"

#include <map>

#include "plugins/lib/store/store_contract.h"
#include "sdk/cpp/base/ascii.h"

namespace rehome::s3 {
namespace {

using Options = std::map<std::string, std::string, std::less<>>;

Failure malformed(std::string_view why) {
  return failure(Code::invalid, "the URL of an S3 store is malformed: {}", why);
}

Result<Options> parse_options(std::string_view query) {
  Options options;
  for (const std::string_view option : split(query, '&')) {
    if (option.empty()) continue;
    const auto [name, value] = split_once(option, "=");
    if (name != "endpoint" && name != "region" && name != "addressing")
      return malformed("its only options are endpoint, region and addressing");
    if (!options.emplace(name, percent_decode(value)).second) return malformed(text("it has {} twice", name));
  }
  return options;
}

http::Origin amazon_in(const std::string& region) {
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
  location.endpoint = is_amazon ? amazon_in(location.region) : TRY(parse_endpoint(endpoint->second));

  // Amazon's wildcard certificates do not cover a name with dots.
  location.virtual_host =
      is_amazon && is_alphanumeric(location.bucket, "-") && location.bucket == ascii_lower(location.bucket);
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

Result<http::Origin> parse_endpoint(std::string_view url) {
  const auto parsed = http::Url::parse(url);
  if (parsed && parsed->path == "/" && parsed->query.empty()) return parsed->origin;
  return malformed("write the endpoint as https://HOST or http://HOST:PORT, with no user or path");
}

Result<Location> Location::parse(std::string_view url) {
  const auto [scheme, rest] = split_once(url, "://");
  if (scheme != "s3") return malformed("store-s3 serves only s3://BUCKET/PREFIX");
  if (rest.find('@') != std::string_view::npos)
    return malformed("other boxes are shown it, so give keys in the environment or the plugin's config");
  const auto [path, query] = split_once(rest, "?");
  auto [bucket, prefix] = split_once(path, "/");
  if (prefix.ends_with('/')) prefix.remove_suffix(1);
  if (!is_key_segment(bucket) || !(prefix.empty() || is_key(prefix)))
    return malformed("the bucket and each part of the prefix are letters, digits, '-', '_' and '.'");

  Location location{std::string(bucket), prefix.empty() ? "" : text("{}/", prefix)};
  TRY(read_options(TRY(parse_options(query)), location));
  return location;
}

http::Origin Location::server() const {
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

bool is_region_name(std::string_view name) { return name.size() <= 64 && is_alphanumeric(name, "-_"); }

std::string percent_encode(std::string_view bytes) {
  std::string written;
  for (const char c : bytes) {
    written +=
        is_alphanumeric({&c, 1}, "-._~") ? std::string(1, c) : text("%{:02X}", static_cast<unsigned char>(c));
  }
  return written;
}

std::string percent_decode(std::string_view written) {
  std::string bytes;
  while (!written.empty()) {
    const std::optional<int64_t> escaped =
        written.size() >= 3 && written.front() == '%' ? parse_digits(written.substr(1, 2), 16) : std::nullopt;
    bytes += escaped ? static_cast<char>(*escaped) : written.front();
    written.remove_prefix(escaped ? 3 : 1);
  }
  return bytes;
}

}  // namespace rehome::s3
