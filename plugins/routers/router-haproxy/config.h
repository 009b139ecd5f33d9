// The plugin's config, checked.
#pragma once

#include <sys/socket.h>

#include <map>

#include "sdk/cpp/base/time.h"
#include "sdk/cpp/base/value.h"
#include "sdk/cpp/types/names.h"

namespace rehome::haproxy {

// Where one HAProxy's runtime API listens.
struct Endpoint {
  std::string name;  // As it was written.
  sockaddr_storage address{};
  socklen_t size = 0;
};

// Addresses and the backend's name are safe as words of a command.
struct Config {
  std::vector<Endpoint> admin;
  std::map<BoxName, std::string> boxes;  // Each one's IP address.
  std::vector<AppName> apps;             // Empty for all.
  std::string backend;
  Duration drain{};
  Duration timeout{};
};

const char* config_schema();
Result<Config> parse_config(const Value& written);

}  // namespace rehome::haproxy
