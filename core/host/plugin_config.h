// A plugin's `config`, on its way from the YAML to the plugin.
#pragma once

#include "core/config/config.h"
#include "core/host/schema.h"

namespace rehome {

// With each {env: NAME} and {file: PATH} replaced by its secret.
struct ResolvedConfig {
  Value typed;
  Value spellings;                   // The same, with each scalar as the string that was written.
  std::vector<Mismatch> unresolved;  // An empty string stands in for each of these.
  REHOME_FIELDS(typed, spellings, unresolved)
};

// Reads {env: NAME}, or {file: PATH} with an absolute path.
Result<std::string> read_secret(const Value& reference);

// Adds the secrets that it reads to `secrets`.
ResolvedConfig resolve_config(const PluginEntry& entry, std::vector<std::string>& secrets);

struct FittedConfig {
  Value config;
  std::vector<Mismatch> mismatches;  // With the unresolved secrets.
  REHOME_FIELDS(config, mismatches)
};

// The schema is the plugin's own, so this runs where the plugin does.
Result<FittedConfig> fit_config(const ResolvedConfig& resolved, const std::optional<std::string>& schema);

// Each as "FILE:LINE: plugins.NAME.config.KEY: what is wrong", in the order of their lines.
Problems config_problems(const std::string& name, const PluginEntry& entry, const std::vector<Mismatch>& all);

}  // namespace rehome
