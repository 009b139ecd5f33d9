#include "core/config/store_routes.h"

#include <algorithm>

namespace rehome {

bool goes_by_scheme(const Config& config, std::string_view hook, const Binding& binding) {
  return hook.starts_with("store.") && !binding.plugins.empty() && binding.origin.file != config.file;
}

std::optional<std::string> plugin_for_store(const Config& config, const std::string& url) {
  const std::string_view scheme = split(url.empty() ? config.box.store : url, ':').front();
  const std::string name = text("store-{}", scheme == "file" ? "dir" : scheme);
  return config.plugins.contains(name) ? std::optional(name) : std::nullopt;
}

void bind_own_stores(Config& config) {
  for (auto& [hook, binding] : config.hooks) {
    if (!goes_by_scheme(config, hook, binding)) continue;
    const std::string control = plugin_for_store(config, config.box.store).value_or(binding.plugins.front());
    const std::string data = plugin_for_store(config, config.box.data_store).value_or(control);
    binding.plugins = control == data ? std::vector{control} : std::vector{control, data};
  }
}

bool is_spare_store_plugin(const Config& config, const std::string& name) {
  const auto names_it = [&](const auto& hook) { return std::ranges::count(hook.second.plugins, name) > 0; };
  return name.starts_with("store-") && config.plugins.at(name).origin.file != config.file &&
         std::ranges::none_of(config.hooks, names_it);
}

}  // namespace rehome
