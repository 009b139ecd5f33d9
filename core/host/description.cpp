#include "core/host/description.h"

#include <dlfcn.h>

#include "sdk/cpp/hooks/catalogue.h"

namespace rehome {
namespace {

constexpr const char* incomplete_plugin = "its description lacks a size, a name or a list of hooks";
constexpr const char* incomplete_hook = "one of its hooks lacks a size, a name or a handler";

tl::unexpected<PluginDefect> defect(std::string refusal, std::string advice) {
  return tl::make_unexpected(PluginDefect{std::move(refusal), std::move(advice)});
}

std::vector<std::string> names_in(const char* const* list) {
  std::vector<std::string> names;
  for (; list != nullptr && *list != nullptr; ++list) names.emplace_back(*list);
  return names;
}

}  // namespace

OrDefect<> check_pin(const PluginEntry& entry, const std::optional<Digest>& digest) {
  if (!entry.pin || entry.pin == digest) return {};
  return defect(text("its sha256 is {}, not the pinned one; restore the file, or change the pin",
                     digest.value_or(Digest())),
                text("{} is not the pinned library, so it was not loaded; restore it, or mend `sha256`",
                     entry.library));
}

OrDefect<PluginEntryPoint> load_entry_point(const Path& library) {
  void* handle = ::dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
  if (handle == nullptr) {
    const std::string why = ::dlerror();
    return defect(text("it is not a shared library that loads here ({})", why),
                  text("it does not load ({}); check the file, and all that it links", why));
  }
  if (void* entry = ::dlsym(handle, "rehome_plugin_entry")) return reinterpret_cast<PluginEntryPoint>(entry);
  return defect("it does not export the symbol rehome_plugin_entry",
                "it does not export rehome_plugin_entry; define that, as plugin.h declares it");
}

OrDefect<> check_plugin_struct(const rehome_plugin* plugin) {
  if (plugin == nullptr) {
    return defect("its rehome_plugin_entry returned NULL",
                  "rehome_plugin_entry returned NULL; return a static description each time");
  }
  if (plugin->abi_major != REHOME_ABI_MAJOR || plugin->abi_minor > REHOME_ABI_MINOR) {
    const std::string theirs = text("{}.{}", plugin->abi_major, plugin->abi_minor);
    const std::string ours = text("this rehome has {}.{}", REHOME_ABI_MAJOR, REHOME_ABI_MINOR);
    return defect(plugin->abi_major != REHOME_ABI_MAJOR
                      ? text("it was built for ABI version {}, and {}; rebuild it", plugin->abi_major, ours)
                      : text("it needs ABI version {}, and {}; upgrade rehome", theirs, ours),
                  text("it needs ABI {}, and {}; build it with this plugin.h", theirs, ours));
  }
  if (plugin->size < least_size::plugin) {
    return defect(incomplete_plugin,
                  text("its description's size is {}; set it to sizeof(rehome_plugin)", plugin->size));
  }
  if (plugin->hooks == nullptr)
    return defect(incomplete_plugin, "its description has no list of hooks; give one that ends in NULL");
  return {};
}

OrDefect<> check_hook_struct(const rehome_plugin& plugin, const rehome_hook& hook) {
  if (hook.size < least_size::hook)
    return defect(incomplete_hook, text("a hook's size is {}; set it to sizeof(rehome_hook)", hook.size));
  if (hook.name == nullptr || hook.handle == nullptr)
    return defect(incomplete_hook, "a hook lacks a name or a handler; give it both");
  const CataloguedHook* known = find_hook(hook.name);
  const bool calls_overlap = known != nullptr ? known->is(trait::role) || known->group() == "store"
                                              : std::string_view(hook.name) == any_hook;
  if (calls_overlap && (plugin.flags & REHOME_REENTRANT) == 0) {
    return defect(text("it provides {}, so it must declare REHOME_REENTRANT", hook.name),
                  text("calls to {} overlap; guard its state, and declare REHOME_REENTRANT", hook.name));
  }
  return {};
}

bool is_complete_request(const rehome_request* request) {
  return request != nullptr && request->size >= least_size::request && request->hook != nullptr;
}

decltype(rehome_plugin::serve) service_of(const rehome_plugin& plugin) {
  return plugin.size >= offsetof(rehome_plugin, serve) + sizeof(void*) ? plugin.serve : nullptr;
}

OfferedHook describe_hook(const rehome_hook& hook) {
  return {hook.name, names_in(hook.needs), names_in(hook.can_use)};
}

Result<Description> describe(const rehome_plugin* plugin) {
  TRY(for_operator(check_plugin_struct(plugin)));
  if (plugin->name == nullptr) return failure(Code::invalid, "{}", incomplete_plugin);
  Description description{plugin->name, plugin->version != nullptr ? plugin->version : ""};
  description.wraps = (plugin->flags & REHOME_WRAPS) != 0;
  description.has_service = service_of(*plugin) != nullptr;
  if (plugin->config_schema != nullptr) description.schema = plugin->config_schema;
  for (const rehome_hook* const* hook = plugin->hooks; *hook != nullptr; ++hook) {
    TRY(for_operator(check_hook_struct(*plugin, **hook)));
    description.hooks.push_back(describe_hook(**hook));
  }
  return description;
}

std::optional<std::string> why_not_isolatable(const Description& plugin) {
  if (plugin.wraps) return "it calls the next provider";
  if (plugin.has_service) return "it has a background service";
  for (const OfferedHook& hook : plugin.hooks) {
    const CataloguedHook* known = find_hook(hook.name);
    // This release never calls a hook from a later one.
    if (known == nullptr && hook.name != any_hook) continue;
    if (known != nullptr && !known->is(trait::leaf))
      return text("it provides {}, which is not a leaf hook", hook.name);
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
