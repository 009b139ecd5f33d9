// Parses and checks the edge's config. docs/edge.md describes the keys.
#pragma once

#include "sdk/cpp/base/time.h"
#include "sdk/cpp/base/value.h"
#include "sdk/cpp/types/names.h"

namespace rehome::edge {

// An address that was not given is empty.
struct Config {
  std::string listen;
  std::string peer_listen;
  std::string peer_address;
  std::vector<std::string> trusted_proxies;
  std::vector<AppName> stand_in;
  std::string user;
  Duration hold{};
  Duration drain{};
  Duration client_timeout{};
  int64_t max_held = 0;
};

// Returns the config's JSON Schema, which has the defaults.
const char* config_schema();
// Takes a config that fits the schema. Fails with a message that names the key at fault.
Result<Config> parse_config(const Value& written);

}  // namespace rehome::edge
