#include "plugins/lib/process/helper_program.h"

#include <dlfcn.h>

namespace rehome {

Path helper_program(std::string_view name) {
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
