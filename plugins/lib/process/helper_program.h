// Programs that are installed with the bundled plugins.
#pragma once

#include "sdk/internal/os/files.h"

namespace rehome {

// Beside the calling plugin. One that is pinned by its hash is loaded from memory and has no directory, so
// the program's installation comes next.
Path helper_program(std::string_view name);

}  // namespace rehome
