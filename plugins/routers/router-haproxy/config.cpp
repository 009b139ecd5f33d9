#include "plugins/routers/router-haproxy/config.h"

#include <netdb.h>
#include <sys/un.h>

#include <algorithm>
#include <charconv>
#include <cstring>

#include "sdk/cpp/base/codec.h"
#include "sdk/cpp/base/encoding.h"

namespace rehome::haproxy {
namespace {

struct RawConfig {
  std::vector<std::string> admin;
  std::map<std::string, std::string> boxes;
  std::optional<std::vector<AppName>> apps;
  std::string backend = "rehome";
  std::string drain = "5s";
  std::string timeout = "5s";
  REHOME_FIELDS(admin, boxes, apps, backend, drain, timeout)
};

Failure config_error(std::string_view key, std::string_view problem) {
  return Failure(Error{Outcome::fail, Code::invalid, escape_controls(text("{}: {}", key, problem))});
}

// Accepts only a numeric address. A DNS lookup cannot be cancelled, and HAProxy needs a number in any case.
std::optional<Endpoint> ip_endpoint(const std::string& address, uint16_t port) {
  if (address.find_first_not_of("0123456789abcdefABCDEF.:") != std::string::npos) return std::nullopt;
  // getaddrinfo would take "10.1" for 10.0.0.1.
  if (address.find(':') == std::string::npos && split(address, '.').size() != 4) return std::nullopt;
  const addrinfo hints{.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (::getaddrinfo(address.c_str(), std::to_string(port).c_str(), &hints, &found) != 0) return std::nullopt;
  Endpoint endpoint{.size = found->ai_addrlen};
  std::memcpy(&endpoint.address, found->ai_addr, endpoint.size);
  ::freeaddrinfo(found);
  return endpoint;
}

std::optional<Endpoint> tcp_endpoint(std::string_view written) {
  const size_t colon = written.rfind(':');
  if (colon == std::string_view::npos) return std::nullopt;
  uint16_t port = 0;
  const std::string_view digits = written.substr(colon + 1);
  if (std::from_chars(digits.begin(), digits.end(), port).ptr != digits.end() || port == 0)
    return std::nullopt;
  std::string_view address = written.substr(0, colon);
  if (address.starts_with('[') && address.ends_with(']')) {
    address = address.substr(1, address.size() - 2);
  } else if (address.find(':') != std::string_view::npos) {
    return std::nullopt;
  }
  return ip_endpoint(std::string(address), port);
}

std::optional<Endpoint> unix_endpoint(const std::string& path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path.size() >= sizeof address.sun_path) return std::nullopt;
  path.copy(address.sun_path, path.size());
  Endpoint endpoint{.size = sizeof address};
  std::memcpy(&endpoint.address, &address, sizeof address);
  return endpoint;
}

Result<Endpoint> parse_endpoint(const std::string& written) {
  std::optional<Endpoint> endpoint =
      written.starts_with('/') ? unix_endpoint(written) : tcp_endpoint(written);
  if (!endpoint) {
    return config_error("admin",
                        text("'{}' is neither IP:PORT nor an absolute path of at most 107 bytes", written));
  }
  endpoint->name = written;
  return *endpoint;
}

Result<Duration> parse_limit(std::string_view key, const std::string& written) {
  const Result<Duration> limit = parse_duration(written);
  if (!limit || *limit <= 0ms)
    return config_error(key, text("'{}' is not a duration above 0, such as 5s", written));
  return *limit;
}

Status check_keys(const Value& written) {
  const std::vector<std::string_view> known = split_names(RawConfig::field_names());
  for (const std::string& key : written.keys()) {
    if (std::find(known.begin(), known.end(), key) == known.end())
      return config_error(key, text("unknown key; the keys are {}", join(known)));
  }
  return {};
}

}  // namespace

const char* config_schema() {
  return R"({
  "type": "object",
  "additionalProperties": false,
  "required": ["admin", "boxes"],
  "properties": {
    "admin": {"type": "array", "minItems": 1, "items": {"type": "string"},
              "description": "Each HAProxy's admin socket: an absolute path, or IP:PORT."},
    "boxes": {"type": "object", "minProperties": 1, "additionalProperties": {"type": "string"},
              "description": "Each box's IP address, as HAProxy reaches it."},
    "apps": {"type": "array", "minItems": 1, "items": {"type": "string"},
             "description": "The apps behind HAProxy; by default all that have a port."},
    "backend": {"type": "string", "default": "rehome",
                "description": "The backend whose stick table counts requests."},
    "drain": {"type": "string", "default": "5s",
              "description": "How long a pause waits for requests in flight."},
    "timeout": {"type": "string", "default": "5s",
                "description": "How long an HAProxy has for each answer."}
  }
})";
}

Result<Config> parse_config(const Value& written) {
  TRY(check_keys(written));
  const RawConfig given = TRY(decode<RawConfig>(written));
  if (given.admin.empty()) return config_error("admin", "list the admin socket of each HAProxy");
  if (given.boxes.empty()) return config_error("boxes", "give each box's IP address");
  if (given.apps && given.apps->empty()) return config_error("apps", "name an app, or leave the key out");

  Config config{.apps = given.apps.value_or(std::vector<AppName>())};
  config.backend = TRY(parse_label(given.backend, "backend name"));
  config.drain = TRY(parse_limit("drain", given.drain));
  config.timeout = TRY(parse_limit("timeout", given.timeout));
  for (const std::string& admin : given.admin) {
    if (std::count(given.admin.begin(), given.admin.end(), admin) > 1)
      return config_error("admin", text("'{}' is listed twice", admin));
    config.admin.push_back(TRY(parse_endpoint(admin)));
  }
  for (const auto& [box, address] : given.boxes) {
    if (!ip_endpoint(address, 0))
      return config_error("boxes." + box, text("'{}' is not an IP address", address));
    config.boxes[TRY(BoxName::parse(box))] = address;
  }
  return config;
}

}  // namespace rehome::haproxy
