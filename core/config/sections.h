// The readers for the larger sections of a config file, which load_config calls. Each records its problems
// through the Setting that it is given, and carries on.
#pragma once

#include "core/config/setting.h"

namespace rehome::config {

// Reads `plugins:`, `hooks:` and `items:` into a Config, which must outlive the reader.
class WiringReader {
 public:
  WiringReader(Config& config, Path plugin_dir) : config_(config), plugin_dir_(std::move(plugin_dir)) {}

  // Reads one file's `plugins:` and `hooks:`. Its entries override those of any file that was read before.
  void read(Section& file);
  // Reads `items:`, and adds each item to the apps that it applies to. The apps must have been read.
  void read_items(const Setting& items);
  // Reads the name of a plugin entry or of a bundled plugin. A bundled plugin that has no entry is given one.
  // Returns false if the setting is absent or names no plugin.
  bool read_plugin_name(const Setting& setting, std::string& out);
  // Reads one entry under `plugins:`.
  void read_plugin(const Setting& entry);

 private:
  void read_hooks(const Setting& hooks);
  void apply_entry(const Setting& hooks, const Setting& entry, Binding binding);
  std::optional<Binding> read_part(const Setting& item);
  std::optional<Binding> read_binding(const Setting& entry);
  bool read_list(const Setting& entry, Binding& binding);
  bool read_extensions(const Setting& list, bool takes_scripts, std::vector<Binding>& extensions);
  Binding read_item_binding(const Setting& setting, const HookInfo& hook);
  bool read_providers(const std::vector<Setting>& names, Binding& binding);
  bool read_binding_map(const Setting& entry, Binding& binding);

  Config& config_;
  Path plugin_dir_;
};

// Returns true for `{stub: ok}`.
inline bool is_ok_stub(const Binding& binding) {
  return binding.kind == Binding::Kind::stub && binding.stub_outcome == Outcome::ok;
}
// Returns a message if `binding` is an `ok` stub whose `result` is not a valid answer of the hook.
std::optional<std::string> stub_result_problem(const HookInfo& hook, const Binding& binding);

// Returns the binding of `hook` once `entry` is laid over what it had so far. An entry of the kind `off` that
// has extensions or an interim stub keeps the earlier provider. Fails with the reason if the hook cannot be
// wired like that.
Result<Binding> lay_over(const Config& config, const HookInfo& hook, const Binding& earlier,
                         const Binding& entry);

// Returns true if `node` is {env: NAME} or {file: PATH}, which stands for a secret.
bool is_secret_reference(const Node& node);

// Records a problem at `setting` unless `name` is a valid name for an environment variable.
void check_variable_name(const Setting& setting, std::string_view name);

// Returns the names of the hooks that `trace:` covers, with groups expanded.
std::set<std::string, std::less<>> read_trace(const Setting& trace);

// Reads one entry under `apps:`. `config` must already have the box's paths and stores, because the app's
// directory may not overlap them.
App read_app(const Setting& entry, const Config& config, WiringReader& wiring);

// The prefix of a directory store's URL. The path follows it without any escaping.
constexpr std::string_view file_scheme = "file://";

}  // namespace rehome::config
