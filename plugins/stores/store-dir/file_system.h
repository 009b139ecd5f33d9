// File systems that are known to keep their locks to one machine.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "sdk/internal/os/files.h"

namespace rehome::store_dir {

// For a line of /proc/self/mountinfo: why it cannot hold a store, as the words after "its"; or nothing.
std::optional<std::string> flaw_in_mount(std::string_view line);
// The same for the mount that holds `path`, or would. Nothing, too, if the kernel does not say which that is.
std::optional<std::string> flaw_in_file_system(const Path& path);

}  // namespace rehome::store_dir
