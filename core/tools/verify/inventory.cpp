#include "core/tools/verify/inventory.h"

#include "core/tools/verify/verify.h"
#include "sdk/cpp/hooks/items.h"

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
  if (const Status pinned = check_pin(entry, *listed.sha256); !pinned) {
    listed.problems.push_back(pinned.error().str());
    return listed;
  }
  const Result<Inspection> inspected = inspect_in_subprocess(library, Options().limit);
  const Inspection description = inspected ? *inspected : Inspection{.problems = {inspected.error().str()}};
  listed.name = description.name;
  listed.version = description.version;
  listed.provides = description.hooks;
  listed.problems = description.problems;
  return listed;
}

// By hook, all that the config sends to plugins: under `hooks`, under `items`, and as an app's runtime.
std::multimap<std::string, Binding> bindings_of(const Config& config) {
  std::multimap<std::string, Binding> bindings(config.hooks.begin(), config.hooks.end());
  for (const auto& [name, item] : config.items) {
    bindings.emplace(hooks::item_seal.name, item.seal);
    bindings.emplace(hooks::item_land.name, item.land);
  }
  for (const auto& [name, app] : config.apps) {
    const Binding runtime{.plugins = {app.runtime}, .origin = {config.file}, .by_group = true};
    for (const CataloguedHook& hook : catalogue()) {
      if (hook.group() == "runtime") bindings.emplace(hook.name, runtime);
    }
  }
  return bindings;
}

void add_wiring(const std::multimap<std::string, Binding>& bindings, Listed& listed) {
  const bool is_known = listed.problems.empty();
  for (const auto& [hook, binding] : bindings) {
    if (!has(binding.plugins, listed.plugin) || has(listed.wired, hook)) continue;
    const bool is_lacking = is_known && !has(listed.provides, hook);
    if (!is_lacking || !binding.by_group) listed.wired.push_back(hook);
    // A group may have gained hooks since its plugin was written.
    const std::string_view entry = binding.by_group ? find_hook(hook)->group() : hook;
    const auto serves_group = [&](const std::string& each) { return find_hook(each)->group() == entry; };
    if (!is_lacking || (binding.by_group && std::ranges::any_of(listed.provides, serves_group))) continue;
    const std::string problem =
        text("{}: it does not provide {}; wire that to another", binding.origin, entry);
    if (!has(listed.problems, problem)) listed.problems.push_back(problem);
  }
}

}  // namespace

std::vector<Listed> list_plugins(const Config& config) {
  std::vector<Listed> all;
  const std::multimap<std::string, Binding> bindings = bindings_of(config);
  std::map<std::string, Path> unused = bundled_libraries();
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
