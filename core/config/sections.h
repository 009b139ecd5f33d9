// The readers of a config's larger sections.
#pragma once

#include "core/config/setting.h"

namespace rehome::config {

// Reads `plugins:` and `hooks:` into a Config, each file's over those of the file before.
class WiringReader {
 public:
  WiringReader(Config& config, Path plugin_dir) : config_(config), plugin_dir_(std::move(plugin_dir)) {}

  void read(Section& file);
  // After the apps.
  void read_items(const Setting& items);
  // A bundled plugin that has no entry gets one.
  bool read_plugin_name(const Setting& setting, std::string& out);

 private:
  void read_plugin(const Setting& entry);
  void read_hooks(const Setting& hooks);
  std::optional<Binding> read_binding(const Setting& entry);
  Binding read_item_binding(const Setting& setting, const HookInfo& hook);
  bool read_providers(const std::vector<Setting>& names, Binding& binding);
  bool read_binding_map(const Setting& entry, Binding& binding);

  Config& config_;
  Path plugin_dir_;
};

inline bool is_ok_stub(const Binding& binding) {
  return binding.kind == Binding::Kind::stub && binding.stub_outcome == Outcome::ok;
}
// Returns why the result of an `ok` stub is no answer of the hook, or nothing if it is one.
std::optional<std::string> stub_result_problem(const HookInfo& hook, const Binding& binding);

// Complains at `setting` unless `name` can be an environment variable's.
void check_variable_name(const Setting& setting, std::string_view name);

// The hooks that `trace:` covers.
std::set<std::string, std::less<>> read_trace(const Setting& trace);

// `config` has the box's paths and stores already, which an app's directory must keep clear of.
App read_app(const Setting& entry, const Config& config, WiringReader& wiring);

// What the URL of a directory store begins with. Its path follows as it is.
constexpr std::string_view file_scheme = "file://";

}  // namespace rehome::config
