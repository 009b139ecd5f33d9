#include "core/host/description.h"

#include "sdk/cpp/hooks/catalogue.h"

namespace rehome {
namespace {

// The sizes that the structs had in ABI 1.0. Fields added later may be absent.
constexpr size_t least_plugin_size = offsetof(rehome_plugin, stop) + sizeof(rehome_plugin::stop);
constexpr size_t least_hook_size = offsetof(rehome_hook, can_use) + sizeof(const char* const*);

Status check_hook(const rehome_plugin& plugin, const rehome_hook& hook) {
  if (hook.size < least_hook_size || hook.name == nullptr || hook.handle == nullptr) {
    return failure(Code::invalid, "one of its hooks lacks a size, a name or a handler");
  }
  const CataloguedHook* known = find_hook(hook.name);
  const bool must_overlap = known != nullptr && (known->is(trait::role) || known->group() == "store");
  if (must_overlap && (plugin.flags & REHOME_REENTRANT) == 0) {
    return failure(Code::invalid, "it provides {}, so it must declare REHOME_REENTRANT", hook.name);
  }
  return {};
}

Status check_description(const rehome_plugin* plugin) {
  if (plugin == nullptr) return failure(Code::invalid, "its rehome_plugin_entry returned NULL");
  if (plugin->abi_major != REHOME_ABI_MAJOR) {
    return failure(Code::invalid, "it was built for ABI version {}, and this rehome has {}.{}; rebuild it",
                   plugin->abi_major, REHOME_ABI_MAJOR, REHOME_ABI_MINOR);
  }
  if (plugin->abi_minor > REHOME_ABI_MINOR) {
    return failure(Code::invalid, "it needs ABI version {}.{}, and this rehome has {}.{}; upgrade rehome",
                   plugin->abi_major, plugin->abi_minor, REHOME_ABI_MAJOR, REHOME_ABI_MINOR);
  }
  if (plugin->size < least_plugin_size || plugin->name == nullptr || plugin->hooks == nullptr) {
    return failure(Code::invalid, "its description lacks a size, a name or a list of hooks");
  }
  for (const rehome_hook* const* hook = plugin->hooks; *hook != nullptr; ++hook)
    TRY(check_hook(*plugin, **hook));
  return {};
}

std::vector<std::string> names_in(const char* const* list) {
  std::vector<std::string> names;
  for (; list != nullptr && *list != nullptr; ++list) names.emplace_back(*list);
  return names;
}

}  // namespace

Result<Description> describe(const rehome_plugin* plugin) {
  TRY(check_description(plugin));
  Description description{plugin->name, plugin->version != nullptr ? plugin->version : ""};
  if (plugin->config_schema != nullptr) description.schema = plugin->config_schema;
  for (const rehome_hook* const* hook = plugin->hooks; *hook != nullptr; ++hook)
    description.hooks.push_back({(*hook)->name, names_in((*hook)->needs), names_in((*hook)->can_use)});
  return description;
}

std::optional<std::string> why_not_isolatable(const Description& plugin) {
  for (const OfferedHook& hook : plugin.hooks) {
    const CataloguedHook* known = find_hook(hook.name);
    if (known == nullptr) continue;  // A later release's, which nothing here calls.
    if (!known->is(trait::leaf)) return text("it provides {}, which is not a leaf hook", hook.name);
    if (!hook.needs.empty()) return text("its {} needs to call {}", hook.name, join(hook.needs));
  }
  return std::nullopt;
}

bool provides_a_seam(const Description& plugin) {
  for (const OfferedHook& hook : plugin.hooks) {
    const CataloguedHook* known = find_hook(hook.name);
    if (known != nullptr && known->is(trait::seam)) return true;
  }
  return false;
}

}  // namespace rehome
