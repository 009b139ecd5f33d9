// Locates the programs that are installed with the bundled plugins, such as app-supervisor.
#pragma once

#include <dlfcn.h>

#include "sdk/internal/os/files.h"

namespace rehome {

// Returns the path of the program `name`, which is looked for beside the calling plugin. A plugin that is
// pinned by its hash is loaded from memory and has no directory, so the fallback is lib/rehome in the
// installation of the running executable. That path may not exist.
inline Path helper_program(std::string_view name) {
  // Each plugin has its own copy of this variable, so its address identifies the plugin's file.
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
