#include "plugins/routers/edge/config.h"

#include "plugins/routers/edge/address.h"
#include "sdk/cpp/base/codec.h"
#include "sdk/cpp/base/encoding.h"

namespace rehome::edge {
namespace {

Failure bad_value(std::string_view key, const std::string& written, std::string_view problem) {
  return failure(Code::invalid, "{}: '{}' {}", key, escape_controls(written), problem);
}

Result<std::string> listening_address(const Value& config, const char* key) {
  if (config[key].is_null()) return "";
  const std::string& written = config[key].as_string();
  const std::optional<Endpoint> endpoint = Endpoint::parse(written);
  const std::optional<Ip> ip = endpoint ? parse_ip(endpoint->host) : std::nullopt;
  if (!ip)
    return bad_value(key, written, "is not an IP address with a port, such as 127.0.0.1:8000 or [::]:8000");
  return Endpoint{ip_text(*ip), endpoint->port}.str();
}

Result<std::string> public_address(const Value& config, const std::string& peer_listen) {
  const Value& given = config["peer_address"];
  if (peer_listen.empty()) {
    if (given.is_null()) return "";
    return bad_value("peer_address", given.as_string(), "leads nowhere without `peer_listen`");
  }
  const std::string& written = given.is_null() ? peer_listen : given.as_string();
  const std::optional<Endpoint> endpoint = Endpoint::parse(written);
  if (!endpoint) return bad_value("peer_address", written, "is not a name or an IP address with a port");
  if (endpoint->host == "0.0.0.0" || endpoint->host == "::")
    return failure(Code::invalid, "peer_address: say at which HOST:PORT other boxes reach {}", peer_listen);
  return written;
}

Result<Duration> positive_duration(const Value& config, const char* key) {
  Result<Duration> limit = parse_duration(config[key].as_string());
  if (limit && *limit > 0ms) return limit;
  return bad_value(key, config[key].as_string(), "is not a duration above 0, such as 30s");
}

}  // namespace

const char* config_schema() {
  return R"({
  "type": "object",
  "additionalProperties": false,
  "properties": {
    "listen": {"type": "string", "description": "The IP:PORT on which it takes plain HTTP for every host."},
    "peer_listen": {"type": "string", "description": "The IP:PORT on which it takes other boxes' edges."},
    "peer_address": {"type": "string",
                     "description": "The HOST:PORT at which they reach it; by default `peer_listen`."},
    "trusted_proxies": {"type": "array", "items": {"type": "string"}, "default": ["127.0.0.1", "::1"],
                        "description": "The addresses or networks whose forwarding headers are kept."},
    "stand_in": {"type": "array", "items": {"type": "string"}, "default": [],
                 "description": "The apps whose own port it takes over when they move away."},
    "hold": {"type": "string", "default": "60s", "description": "How long a request may be held."},
    "max_held": {"type": "integer", "minimum": 1, "default": 10000,
                 "description": "How many requests may be held at once."},
    "drain": {"type": "string", "default": "30s",
              "description": "How long a pause waits for requests in flight."},
    "client_timeout": {"type": "string", "default": "60s",
                       "description": "How long a client has for its headers, or may stall a body."},
    "user": {"type": ["string", "integer"], "default": "65529",
             "description": "Whom it runs as, if the agent is root."}
  }
})";
}

Result<Config> parse_config(const Value& written) {
  Config config;
  config.listen = TRY(listening_address(written, "listen"));
  config.peer_listen = TRY(listening_address(written, "peer_listen"));
  config.peer_address = TRY(public_address(written, config.peer_listen));
  if (config.listen == config.peer_listen) {
    return failure(Code::invalid, "{}",
                   config.listen.empty() ? "listen: give an address, such as 127.0.0.1:8000"
                                         : "peer_listen: it needs another port than `listen`");
  }
  for (const Value& proxy : written["trusted_proxies"].items()) {
    if (!Network::parse(proxy.as_string()))
      return bad_value("trusted_proxies", proxy.as_string(),
                       "is not an IP address, or a network such as 10.0.0.0/8");
    config.trusted_proxies.push_back(proxy.as_string());
  }
  for (const Value& app : written["stand_in"].items()) {
    const Result<AppName> name = AppName::parse(app.as_string());
    if (!name) return bad_value("stand_in", app.as_string(), "is not the name of an app");
    config.stand_in.push_back(*name);
  }
  if (!config.stand_in.empty() && config.peer_listen.empty())
    return failure(Code::invalid, "stand_in: it forwards to other boxes' edges, and so needs `peer_listen`");
  const Value& user = written["user"];
  config.user = user.kind() == Value::Kind::integer ? std::to_string(user.as_int()) : user.as_string();
  config.hold = TRY(positive_duration(written, "hold"));
  config.drain = TRY(positive_duration(written, "drain"));
  config.client_timeout = TRY(positive_duration(written, "client_timeout"));
  config.max_held = written["max_held"].as_int();
  return config;
}

}  // namespace rehome::edge
