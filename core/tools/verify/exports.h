// What a shared object exports, read from its file without running any of it.
#pragma once

#include "sdk/internal/os/files.h"

namespace rehome::verify {

// Sorted, and without what linkers add by themselves. Code::not_found when the file has no table of sections
// to find them by.
Result<std::vector<std::string>> exported_symbols(std::string_view elf);

}  // namespace rehome::verify
