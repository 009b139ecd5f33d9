// Programs that are installed with the bundled plugins.
#pragma once

#include <dlfcn.h>

#include "sdk/internal/os/files.h"

namespace rehome {

// Beside the calling plugin. One that is pinned by its hash is loaded from memory and has no directory, so
// the program's installation comes next.
inline Path helper_program(std::string_view name) {
  // Each plugin has its own copy of this.
  static constexpr char anchor = 0;
  Dl_info library{};
  std::error_code error;
  if (::dladdr(&anchor, &library) != 0) {
    const Path beside = Path(library.dli_fname).parent_path() / name;
    if (std::filesystem::exists(beside, error)) return std::filesystem::absolute(beside, error);
  }
  const Path program = std::filesystem::read_symlink("/proc/self/exe", error);
  return program.parent_path().parent_path() / "lib/rehome" / name;
}

}  // namespace rehome
