#include "core/tools/verify/inventory.h"

#include "core/host/arming.h"
#include "core/tools/verify/inspection.h"
#include "core/tools/verify/verify.h"

namespace rehome::verify {
namespace {

bool has(const std::vector<std::string>& names, std::string_view name) {
  return std::find(names.begin(), names.end(), name) != names.end();
}

Listed inspect_library(const std::string& plugin, const PluginEntry& entry) {
  const Path& library = entry.library;
  Listed listed{plugin, library, library.parent_path() == Installation::find().plugin_dir};
  const Result<std::string> bytes = read_file(library, largest_library);
  if (!bytes) {
    listed.problems.push_back(bytes.error().str());
    return listed;
  }
  listed.sha256 = sha256(*bytes);
  if (const OrDefect<> pinned = check_pin(entry, *listed.sha256); !pinned) {
    listed.problems.push_back(pinned.error().advice);
    return listed;
  }
  const Result<Inspection> inspected = inspect_in_subprocess(library, Options().limit);
  const Inspection inspection = inspected ? *inspected : Inspection{.problems = {inspected.error().str()}};
  listed.name = inspection.name;
  listed.version = inspection.version;
  listed.provides = inspection.hooks;
  listed.problems = inspection.problems;
  return listed;
}

// Returns every binding by its hook: those under `hooks` and `items`, and those that an app's `runtime`
// implies.
std::multimap<std::string, Binding> bindings_of(const Config& config) {
  std::multimap<std::string, Binding> bindings;
  for (const auto& [hook, binding] : all_bindings(config)) bindings.emplace(hook, *binding);
  for (const auto& [name, app] : config.apps) {
    const Binding runtime{.plugins = {app.runtime}, .origin = {config.file}, .by_group = true};
    for (const CataloguedHook& hook : catalogue()) {
      if (hook.group() == "runtime") bindings.emplace(hook.name, runtime);
    }
  }
  return bindings;
}

void add_wiring(const std::multimap<std::string, Binding>& bindings, Listed& listed) {
  // If the library has problems, its list of hooks cannot be relied on.
  const bool is_known = listed.problems.empty();
  const auto provides = [&](std::string_view hook) {
    return !is_known || has(listed.provides, hook) || has(listed.provides, any_hook);
  };
  for (const auto& [hook, binding] : bindings) {
    if (!has(binding.plugins, listed.plugin) || has(listed.wired, hook)) continue;
    if (provides(hook) || !binding.by_group) listed.wired.push_back(hook);
    const std::optional<std::string_view> entry = unserved_entry(hook, binding, provides);
    if (!entry) continue;
    const std::string problem =
        text("{}: it does not provide {}; wire that to another", binding.origin, *entry);
    if (!has(listed.problems, problem)) listed.problems.push_back(problem);
  }
}

}  // namespace

std::vector<Listed> list_plugins(const Config& config) {
  std::vector<Listed> all;
  const std::multimap<std::string, Binding> bindings = bindings_of(config);
  std::map<std::string, Path> unused = bundled_libraries(Installation::find().plugin_dir);
  for (const auto& [name, entry] : config.plugins) {
    Listed& listed = all.emplace_back(inspect_library(name, entry));
    listed.origin = entry.origin.str();
    add_wiring(bindings, listed);
    if (listed.bundled) unused.erase(entry.library.stem());
  }
  for (const auto& [name, library] : unused) all.push_back(inspect_library(name, {.library = library}));
  return all;
}

}  // namespace rehome::verify
