// Paths within a tree: names of any bytes, joined by '/'. The top directory's path is empty.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "sdk/internal/os/files.h"

namespace rehome::archiving {

// These leave a quarter of PATH_MAX for the tree's own place, and bound the descriptors of a walk.
constexpr size_t max_path_bytes = 3072;
constexpr size_t max_depth = 256;

bool is_too_long(std::string_view path);
// It is spelt as a walk would spell it, and so cannot leave the tree.
bool is_safe_path(std::string_view path);
// The order of a walk: a directory, then all that it holds, by the bytes of their names.
bool comes_before(std::string_view a, std::string_view b);
bool is_below(std::string_view path, std::string_view directory);

std::string_view parent_part(std::string_view path);
std::string_view name_part(std::string_view path);
std::string child_path(std::string_view directory, std::string_view name);
// For a message. A long one loses its middle, so that the advice after it is not cut off.
std::string display_path(const Path& top, std::string_view path);

// A name in an open directory. Whatever is done through it follows no symlink.
struct NameInDir {
  int directory = -1;
  std::string name;

  // For the calls that have no form which takes a directory.
  std::string as_path() const;
};

// The path of the database whose sidecar this would be, going by its name.
std::optional<std::string> database_beside(std::string_view path, bool is_directory);

}  // namespace rehome::archiving
