#include "plugins/routers/edge/awake_url.h"

#include "plugins/routers/edge/address.h"
#include "plugins/routers/edge/messages.h"

namespace rehome::edge {
namespace {

std::string lease_token(const std::string& secret, const HostName& host) {
  return hmac_sha256(secret, host.str()).str();
}

}  // namespace

std::string derive_lease_secret(const Key& key, const BoxName& box) {
  return key.keyed_hash("awake lease", box.str()).str();
}

std::string awake_url_of(const Config& config, const std::string& secret, const HostName& host) {
  std::optional<Endpoint> endpoint = Endpoint::parse(config.listen);
  if (!endpoint) return "";
  if (endpoint->host == "0.0.0.0" || endpoint->host == "::") endpoint->host = "127.0.0.1";
  return text("http://{}{}{}/{}", endpoint->str(), awake_path, host, lease_token(secret, host));
}

Result<LeaseRequest> parse_lease_request(std::string_view target, const std::string& secret) {
  const auto [path, query] = split_once(target.substr(awake_path.size()), "?");
  const auto [name, token] = split_once(path, "/");
  const Result<HostName> host = HostName::parse(name);
  if (!host || !equal_in_constant_time(token, lease_token(secret, *host)))
    return failure(Code::forbidden, "That is not the URL in {}.", awake_url_variable);
  const auto [parameter, value] = split_once(query, "=");
  const Result<Duration> length = parse_duration(value);
  if (parameter != "for" || !length || *length > longest_awake_lease) {
    return failure(Code::invalid, "Say for how long, as in ?for=10m. The longest lease is {}.",
                   format_duration(longest_awake_lease));
  }
  return LeaseRequest{*host, *length};
}

}  // namespace rehome::edge
