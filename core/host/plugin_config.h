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

struct CheckedConfig {
  Value config;
  std::vector<Mismatch> mismatches;  // With the unresolved secrets.
  REHOME_FIELDS(config, mismatches)
};

// The schema is the plugin's own, so this runs where the plugin does.
Result<CheckedConfig> check_plugin_config(const ResolvedConfig& resolved,
                                          const std::optional<std::string>& schema);

// Each as "FILE:LINE: plugins.NAME.config.KEY: what is wrong", in the order of their lines.
Problems config_problems(const std::string& name, const PluginEntry& entry, const std::vector<Mismatch>& all);

// Returns the few variables that every child gets, overlaid with those that its entry lists. Adds the secrets
// that it reads to `secrets`. Fails if one is missing or empty.
Result<Variables> child_environment(const ListedVariables& listed, std::vector<std::string>& secrets);

// Fails as `child_environment` would.
Status check_secrets_of(const ListedVariables& listed);

}  // namespace rehome
