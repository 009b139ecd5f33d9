// Turns a config entry into what a plugin or a script receives: its `config` with the secrets read and the
// schema checked, and the environment of its process. Used by Plugin, by Wiring for scripts, and by `rehome
// plugin verify`.
#pragma once

#include "core/config/config.h"
#include "core/host/schema.h"

namespace rehome {

// A plugin's `config` with each {env: NAME} and {file: PATH} replaced by its secret.
struct ResolvedConfig {
  Value typed;
  Value spellings;                   // The same, with each scalar as the string that was written.
  std::vector<Mismatch> unresolved;  // Secrets that could not be read. Each is replaced by "".
  REHOME_FIELDS(typed, spellings, unresolved)
};

// Reads {env: NAME}, or {file: PATH} with an absolute path. One trailing newline of a file is dropped. Fails
// if the secret is missing or empty.
Result<std::string> read_secret(const Value& reference);

// Reads the secrets in the entry's `config`, and adds them to `secrets` so that the caller can have them
// redacted.
ResolvedConfig resolve_config(const PluginEntry& entry, std::vector<std::string>& secrets);

// A config as the plugin is to receive it. It may be used only if there are no mismatches.
struct CheckedConfig {
  Value config;
  std::vector<Mismatch> mismatches;  // These include the secrets that could not be read.
  REHOME_FIELDS(config, mismatches)
};

// Checks a config against the plugin's JSON Schema, if it has one, after turning scalars into strings where
// the schema wants that, and adding its defaults. Fails if the schema cannot be used. A bad schema can crash
// or hang the validator, so call this in the process where the plugin runs.
Result<CheckedConfig> check_plugin_config(const ResolvedConfig& resolved,
                                          const std::optional<std::string>& schema);

// Formats each mismatch as "FILE:LINE: plugins.NAME.config.KEY: what is wrong", in the order of their lines.
Problems config_problems(const std::string& name, const PluginEntry& entry, const std::vector<Mismatch>& all);

// Returns the environment of a script or a helper process: a few harmless variables, overlaid with those that
// its entry lists. The rest of this process's environment is left out, because it may hold the store's keys.
// Adds the secrets that it reads to `secrets`, and fails if one is missing or empty.
Result<Variables> child_environment(const ListedVariables& listed, std::vector<std::string>& secrets);

// Fails if child_environment would fail.
Status check_secrets_of(const ListedVariables& listed);

}  // namespace rehome
