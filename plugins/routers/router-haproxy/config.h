// Parses and checks router-haproxy's config. docs/routing.md describes the keys.
#pragma once

#include <sys/socket.h>

#include <map>

#include "sdk/cpp/base/time.h"
#include "sdk/cpp/base/value.h"
#include "sdk/cpp/types/names.h"

namespace rehome::haproxy {

// The address of one HAProxy's runtime API.
struct Endpoint {
  std::string name;  // As written in the config, for messages.
  sockaddr_storage address{};
  socklen_t size = 0;
};

// The addresses and the backend's name have been checked, so they are safe to use in HAProxy's commands.
struct Config {
  std::vector<Endpoint> admin;
  std::map<BoxName, std::string> boxes;  // Each box's IP address.
  std::vector<AppName> apps;             // The apps behind HAProxy. Empty means all that have a port.
  std::string backend;                   // The backend whose stick table counts requests.
  Duration drain{};                      // How long a pause waits for requests in flight.
  Duration timeout{};                    // How long HAProxy has for each answer.
};

// Returns the config's JSON Schema.
const char* config_schema();
// Fails with a message that names the key or value at fault.
Result<Config> parse_config(const Value& written);

}  // namespace rehome::haproxy
