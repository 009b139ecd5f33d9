#include "core/tools/verify/exports.h"

#include <link.h>

#include <algorithm>
#include <array>
#include <cstring>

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

}  // namespace rehome::verify
