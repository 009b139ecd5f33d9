#include "core/tools/verify/description.h"

#include <dlfcn.h>

#include <set>

#include "core/config/setting.h"
#include "sdk/cpp/base/encoding.h"
#include "sdk/cpp/hooks/catalogue.h"

namespace rehome::verify {
namespace {

std::string nearest_hook(std::string_view written) {
  config::Choices names;
  for (const CataloguedHook& hook : catalogue()) names.emplace_back(hook.name);
  return config::suggest(written, names);
}

std::string words_at(const char* words) { return words != nullptr ? words : ""; }

Status check_hook(const rehome_hook& hook, bool reentrant) {
  if (hook.size < least_size::hook)
    return failure(Code::invalid, "a hook's size is {}; set it to sizeof(rehome_hook)", hook.size);
  if (hook.name == nullptr || hook.handle == nullptr)
    return failure(Code::invalid, "a hook lacks a name or a handler; give it both");
  const CataloguedHook* known = find_hook(hook.name);
  if (known == nullptr)
    return failure(Code::invalid, "it provides '{}', which is no hook; {}", hook.name,
                   nearest_hook(hook.name));
  if (!reentrant && (known->is(trait::role) || known->group() == "store")) {
    return failure(Code::invalid, "calls to {} overlap; guard its state, and declare REHOME_REENTRANT",
                   hook.name);
  }
  for (const std::string& called : hooks_called_by(hook)) {
    if (find_hook(called) == nullptr)
      return failure(Code::invalid, "{} calls '{}', which is no hook; {}", hook.name, called,
                     nearest_hook(called));
  }
  return {};
}

void describe_hooks(const rehome_plugin& plugin, Description& description) {
  std::set<std::string> provided;
  if (*plugin.hooks == nullptr) description.problems.emplace_back("it provides no hook; list one in `hooks`");
  for (const rehome_hook* const* hook = plugin.hooks; *hook != nullptr; ++hook) {
    if (const Status sound = check_hook(**hook, description.reentrant); !sound) {
      description.problems.push_back(sound.error().reason);
    } else if (!provided.insert((*hook)->name).second) {
      description.problems.push_back(text("it lists {} twice; keep one", (*hook)->name));
    }
  }
  for (const CataloguedHook& hook : catalogue()) {
    if (provided.contains(hook.name)) description.hooks.emplace_back(hook.name);
  }
}

}  // namespace

Result<const rehome_plugin*> load(const Path& library) {
  void* handle = ::dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
  if (handle == nullptr) {
    return failure(Code::invalid, "it does not load ({}); check the file, and all that it links",
                   ::dlerror());
  }
  auto* entry = reinterpret_cast<decltype(&rehome_plugin_entry)>(::dlsym(handle, "rehome_plugin_entry"));
  if (entry == nullptr)
    return failure(Code::invalid,
                   "it does not export rehome_plugin_entry; define that, as plugin.h declares it");
  const rehome_plugin* plugin = entry();
  if (plugin == nullptr || entry() == nullptr)
    return failure(Code::invalid, "rehome_plugin_entry returned NULL; return a static description each time");
  if (plugin->abi_major != REHOME_ABI_MAJOR || plugin->abi_minor > REHOME_ABI_MINOR) {
    return failure(Code::invalid,
                   "it needs ABI {}.{}, and this rehome has {}.{}; build it with this plugin.h",
                   plugin->abi_major, plugin->abi_minor, REHOME_ABI_MAJOR, REHOME_ABI_MINOR);
  }
  if (plugin->size < least_size::plugin)
    return failure(Code::invalid, "its description's size is {}; set it to sizeof(rehome_plugin)",
                   plugin->size);
  if (plugin->hooks == nullptr)
    return failure(Code::invalid, "its description has no list of hooks; give one that ends in NULL");
  return plugin;
}

Description describe(const Path& library) {
  const Result<const rehome_plugin*> loaded = load(library);
  if (!loaded) return {.problems = {loaded.error().reason}};
  const rehome_plugin& plugin = **loaded;
  Description description{.name = words_at(plugin.name),
                          .version = words_at(plugin.version),
                          .reentrant = (plugin.flags & REHOME_REENTRANT) != 0};
  if (plugin.config_schema != nullptr) description.config_schema = plugin.config_schema;
  if (description.name.empty() || !is_utf8(description.name))
    description.problems.emplace_back("it has no name; give it one in UTF-8");
  if (description.version.empty() || !is_utf8(description.version))
    description.problems.emplace_back("it has no version; give it one in UTF-8");
  describe_hooks(plugin, description);
  return description;
}

std::vector<std::string> hooks_called_by(const rehome_hook& hook) {
  std::vector<std::string> names;
  for (const char* const* list : {hook.needs, hook.can_use}) {
    for (; list != nullptr && *list != nullptr; ++list) names.emplace_back(*list);
  }
  return names;
}

}  // namespace rehome::verify
