#include "core/tools/verify/inspection.h"

#include <link.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <set>

#include "core/config/setting.h"
#include "core/tools/verify/subprocess.h"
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

// An absolute symbol is only a version name from a version script, so it does not count.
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

std::string nearest_hook(std::string_view written) {
  config::Choices names;
  for (const CataloguedHook& hook : catalogue()) names.emplace_back(hook.name);
  return config::suggest(written, names);
}

std::string string_or_empty(const char* words) { return words != nullptr ? words : ""; }

// Returns what is wrong with one hook. Unlike the loader, this also refuses names that the catalogue lacks.
std::optional<std::string> problem_with_hook(const rehome_plugin& plugin, const rehome_hook& hook) {
  if (const OrDefect<> checked = check_hook_struct(plugin, hook); !checked) return checked.error().advice;
  if (find_hook(hook.name) == nullptr && std::string_view(hook.name) != any_hook)
    return text("it provides '{}', which is no hook; {}", hook.name, nearest_hook(hook.name));
  for (const std::string& called : hooks_called_by(hook)) {
    if (find_hook(called) == nullptr)
      return text("{} calls '{}', which is no hook; {}", hook.name, called, nearest_hook(called));
  }
  return std::nullopt;
}

void inspect_hooks(const rehome_plugin& plugin, Inspection& inspection) {
  std::set<std::string> provided;
  if (*plugin.hooks == nullptr && !inspection.has_service)
    inspection.problems.emplace_back("it provides no hook; list one in `hooks`");
  for (const rehome_hook* const* hook = plugin.hooks; *hook != nullptr; ++hook) {
    if (const std::optional<std::string> wrong = problem_with_hook(plugin, **hook)) {
      inspection.problems.push_back(*wrong);
    } else if (!provided.insert((*hook)->name).second) {
      inspection.problems.push_back(text("it lists {} twice; keep one", (*hook)->name));
    } else {
      std::ranges::copy(hooks_called_by(**hook), std::back_inserter(inspection.calls));
    }
  }
  for (const CataloguedHook& hook : catalogue()) {
    if (provided.contains(hook.name)) inspection.hooks.emplace_back(hook.name);
  }
  if (provided.contains(any_hook)) inspection.hooks.emplace_back(any_hook);
}

Inspection inspect(const Path& library) {
  const OrDefect<const rehome_plugin*> loaded = load(library);
  if (!loaded) return {.problems = {loaded.error().advice}};
  const rehome_plugin& plugin = **loaded;
  Inspection inspection{.name = string_or_empty(plugin.name),
                        .version = string_or_empty(plugin.version),
                        .reentrant = (plugin.flags & REHOME_REENTRANT) != 0,
                        .wraps = (plugin.flags & REHOME_WRAPS) != 0,
                        .has_service = service_of(plugin) != nullptr};
  if ((inspection.wraps || inspection.has_service) && plugin.abi_minor == 0) {
    inspection.problems.emplace_back(
        "it has REHOME_WRAPS or a service, which a host of ABI 1.0 would ignore; set `abi_minor` to 1");
  }
  if (plugin.config_schema != nullptr) inspection.config_schema = plugin.config_schema;
  if (inspection.name.empty() || !is_utf8(inspection.name))
    inspection.problems.emplace_back("it has no name; give it one in UTF-8");
  if (inspection.version.empty() || !is_utf8(inspection.version))
    inspection.problems.emplace_back("it has no version; give it one in UTF-8");
  inspect_hooks(plugin, inspection);
  return inspection;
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

OrDefect<const rehome_plugin*> load(const Path& library) {
  const PluginEntryPoint entry = TRY(load_entry_point(library));
  const rehome_plugin* plugin = entry();
  // The entry point must also answer when it is called again.
  if (plugin != nullptr && entry() == nullptr) plugin = nullptr;
  TRY(check_plugin_struct(plugin));
  return plugin;
}

Result<Inspection> inspect_in_subprocess(const Path& library, Duration limit) {
  Result<Inspection> inspected = run_in_subprocess(limit, [&](const WorkerContext&) {
                                   return encode(inspect(library));
                                 }).and_then(decode<Inspection>);
  if (inspected || inspected.error().outcome != Outcome::unknown) return inspected;
  return Inspection{.problems = {text("{}; do no work in constructors or rehome_plugin_entry, and end each "
                                      "list in NULL",
                                      inspected.error().reason)}};
}

std::vector<std::string> hooks_called_by(const rehome_hook& hook) {
  const OfferedHook offered = describe_hook(hook);
  std::vector<std::string> names = offered.needs;
  names.insert(names.end(), offered.can_use.begin(), offered.can_use.end());
  return names;
}

}  // namespace rehome::verify
