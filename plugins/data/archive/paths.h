// Functions on paths within a tree, used throughout the plugin. Such a path is names of arbitrary bytes
// joined by '/', relative to the top directory. The path of the top itself is empty.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "sdk/internal/os/files.h"

namespace rehome::archiving {

// These leave a quarter of PATH_MAX for the path of the top, and limit the descriptors that a walk holds
// open.
constexpr size_t max_path_bytes = 3072;
constexpr size_t max_depth = 256;

bool is_too_long(std::string_view path);
// Returns true if a walk could have produced the path. Such a path has no "..", and so cannot leave the tree.
bool is_safe_path(std::string_view path);
// Defines walk order: a directory comes first, then its contents, sorted by the bytes of their names.
bool comes_before(std::string_view a, std::string_view b);
// Returns true if `path` is inside `directory`, at any depth. A directory is not below itself.
bool is_below(std::string_view path, std::string_view directory);

std::string_view parent_part(std::string_view path);
std::string_view name_part(std::string_view path);
std::string child_path(std::string_view directory, std::string_view name);
// Returns the full path for a message, with control characters escaped. A long path loses its middle, so that
// the advice after it is not cut off.
std::string display_path(const Path& top, std::string_view path);

// A name in an open directory, as the *at() system calls take it. It does not own the descriptor. Callers
// pass the flag that keeps such a call from following a symlink.
struct NameInDir {
  int directory = -1;
  std::string name;

  // Returns a path through /proc, for system calls that have no *at() form.
  std::string as_path() const;
};

// If `path` is named like a sidecar, returns the path of its database. Sidecars are SQLite's -wal, -shm and
// -journal files, and Litestream's .NAME-litestream directory.
std::optional<std::string> database_beside(std::string_view path, bool is_directory);

}  // namespace rehome::archiving
