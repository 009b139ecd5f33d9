// A recursive walk of a directory, for checks that need the names of files but not their content.
#pragma once

#include <functional>

#include "sdk/internal/os/files.h"

namespace rehome {

// A visitor's answer: whether to enter the directory that it was given.
enum class Descend { no, yes };

// Receives each entry's path relative to the top, and its type. Symlinks are never followed. The type is
// `unknown` for anything but a regular file, a directory or a symlink.
using TreeVisitor = std::function<Result<Descend>(const Path& path, std::filesystem::file_type type)>;

// Visits the entries below `top`, sorted by name within each folder, and stops at the visitor's first error.
// A folder that vanishes during the walk, or that this user may not list, counts as empty.
Status walk_tree(const Path& top, const TreeVisitor& visit);

}  // namespace rehome
