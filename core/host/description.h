// What a plugin says of itself, as plain data that can come from another process.
#pragma once

#include "rehome/plugin.h"
#include "sdk/cpp/base/codec.h"

namespace rehome {

struct OfferedHook {
  std::string name;
  std::vector<std::string> needs;
  std::vector<std::string> can_use;
  REHOME_FIELDS(name, needs, can_use)
};

struct Description {
  std::string name;
  std::string version;
  std::optional<std::string> schema;  // Of its config.
  std::vector<OfferedHook> hooks;
  REHOME_FIELDS(name, version, schema, hooks)
};

// Fails unless this host can use the plugin.
Result<Description> describe(const rehome_plugin* plugin);

// Why the plugin cannot run in a helper, or nothing when it can.
std::optional<std::string> why_not_isolatable(const Description& plugin);
// A seam is there to act on the process that calls it.
bool provides_a_seam(const Description& plugin);

}  // namespace rehome
