// A plain walk of a directory tree, for checks that need names and no content.
#pragma once

#include <functional>

#include "sdk/internal/os/files.h"

namespace rehome {

enum class Descend { no, yes };

// Gets each entry's path relative to the top, and its own type: a symlink is never followed.
using TreeVisitor = std::function<Result<Descend>(const Path& path, std::filesystem::file_type type)>;

// Visits the entries below `top`, sorted by name within each folder. A folder that vanishes meanwhile, or
// that this user may not list, counts as empty.
Status walk_tree(const Path& top, const TreeVisitor& visit);

}  // namespace rehome
