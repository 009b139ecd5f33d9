// Which of the paths that an app uses outside its directory are not worth an operator's attention.
#pragma once

#include "sdk/cpp/base/time.h"
#include "sdk/internal/os/files.h"

namespace rehome::runtime {

// Programs, libraries and the kernel's own file systems.
bool is_system_path(const Path& path);
bool is_log(const Path& path);
// By its name, or because it is directly in a temporary directory, or in a folder that was made there after
// `app_started`.
bool is_temporary(const Path& path, Time app_started);

inline bool is_incidental(const Path& path, Time app_started) {
  return is_system_path(path) || is_log(path) || is_temporary(path, app_started);
}

// Nothing if the file system does not tell.
std::optional<Time> birth_of(const Path& path);
// The database whose WAL, index or journal `path` would be by its name; otherwise `path` itself.
Path without_sidecar_suffix(const Path& path);

}  // namespace rehome::runtime
