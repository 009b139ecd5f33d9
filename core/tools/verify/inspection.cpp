#include "core/tools/verify/inspection.h"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <set>

#include "core/config/setting.h"
#include "sdk/cpp/base/encoding.h"
#include "sdk/cpp/hooks/catalogue.h"

namespace rehome::verify {
namespace {

using Header = ElfW(Ehdr);
using Section = ElfW(Shdr);
using Symbol = ElfW(Sym);

Result<std::string_view> part_of(std::string_view whole, uint64_t offset, uint64_t size) {
  if (offset > whole.size() || size > whole.size() - offset)
    return failure(Code::corrupt, "the file is cut short or damaged");
  return whole.substr(offset, size);
}

template <class Entry>
Result<Entry> entry_of(std::string_view table, uint64_t index) {
  Entry entry{};
  std::memcpy(&entry, TRY(part_of(table, index * sizeof entry, sizeof entry)).data(), sizeof entry);
  return entry;
}

// An absolute symbol names a version of a version script.
bool is_exported(const Symbol& symbol) {
  const unsigned visibility = ELF64_ST_VISIBILITY(symbol.st_other);
  return symbol.st_shndx != SHN_UNDEF && symbol.st_shndx != SHN_ABS &&
         ELF64_ST_BIND(symbol.st_info) != STB_LOCAL &&
         (visibility == STV_DEFAULT || visibility == STV_PROTECTED);
}

Result<std::vector<std::string>> exports_in(std::string_view symbols, std::string_view strings) {
  constexpr std::array linkers_own{"_init", "_fini", "_edata", "_end", "__bss_start"};
  std::vector<std::string> names;
  for (size_t i = 0; i < symbols.size() / sizeof(Symbol); ++i) {
    const Symbol symbol = TRY(entry_of<Symbol>(symbols, i));
    if (!is_exported(symbol)) continue;
    TRY(part_of(strings, symbol.st_name, 1));
    const std::string_view rest = strings.substr(symbol.st_name);
    const std::string_view name = rest.substr(0, rest.find('\0'));
    if (std::count(linkers_own.begin(), linkers_own.end(), name) == 0) names.emplace_back(name);
  }
  std::sort(names.begin(), names.end());
  return names;
}

}  // namespace

Result<std::vector<std::string>> exported_symbols(std::string_view elf) {
  if (!elf.starts_with(ELFMAG)) return failure(Code::invalid, "it is not an ELF file");
  const Header header = TRY(entry_of<Header>(elf, 0));
  if (header.e_ident[EI_CLASS] != (sizeof(void*) == 8 ? ELFCLASS64 : ELFCLASS32) || header.e_type != ET_DYN)
    return failure(Code::invalid, "it is not a shared object for this machine");
  const std::string_view sections = TRY(part_of(elf, header.e_shoff, header.e_shnum * sizeof(Section)));
  for (size_t i = 0; i < header.e_shnum; ++i) {
    const Section symbols = TRY(entry_of<Section>(sections, i));
    if (symbols.sh_type != SHT_DYNSYM) continue;
    const Section strings = TRY(entry_of<Section>(sections, symbols.sh_link));
    const std::string_view names = TRY(part_of(elf, strings.sh_offset, strings.sh_size));
    return exports_in(TRY(part_of(elf, symbols.sh_offset, symbols.sh_size)), names);
  }
  return failure(Code::not_found, "its table of sections was stripped");
}

namespace {

std::string nearest_hook(std::string_view written) {
  config::Choices names;
  for (const CataloguedHook& hook : catalogue()) names.emplace_back(hook.name);
  return config::suggest(written, names);
}

std::string string_or_empty(const char* words) { return words != nullptr ? words : ""; }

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

void inspect_hooks(const rehome_plugin& plugin, Inspection& inspection) {
  std::set<std::string> provided;
  if (*plugin.hooks == nullptr) inspection.problems.emplace_back("it provides no hook; list one in `hooks`");
  for (const rehome_hook* const* hook = plugin.hooks; *hook != nullptr; ++hook) {
    if (const Status sound = check_hook(**hook, inspection.reentrant); !sound) {
      inspection.problems.push_back(sound.error().reason);
    } else if (!provided.insert((*hook)->name).second) {
      inspection.problems.push_back(text("it lists {} twice; keep one", (*hook)->name));
    }
  }
  for (const CataloguedHook& hook : catalogue()) {
    if (provided.contains(hook.name)) inspection.hooks.emplace_back(hook.name);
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

Inspection inspect(const Path& library) {
  const Result<const rehome_plugin*> loaded = load(library);
  if (!loaded) return {.problems = {loaded.error().reason}};
  const rehome_plugin& plugin = **loaded;
  Inspection inspection{.name = string_or_empty(plugin.name),
                        .version = string_or_empty(plugin.version),
                        .reentrant = (plugin.flags & REHOME_REENTRANT) != 0};
  if (plugin.config_schema != nullptr) inspection.config_schema = plugin.config_schema;
  if (inspection.name.empty() || !is_utf8(inspection.name))
    inspection.problems.emplace_back("it has no name; give it one in UTF-8");
  if (inspection.version.empty() || !is_utf8(inspection.version))
    inspection.problems.emplace_back("it has no version; give it one in UTF-8");
  inspect_hooks(plugin, inspection);
  return inspection;
}

std::vector<std::string> hooks_called_by(const rehome_hook& hook) {
  std::vector<std::string> names;
  for (const char* const* list : {hook.needs, hook.can_use}) {
    for (; list != nullptr && *list != nullptr; ++list) names.emplace_back(*list);
  }
  return names;
}

}  // namespace rehome::verify
