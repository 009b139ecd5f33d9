// A directory of files that are easy to copy wrongly, and the comparison of a copy with its original.
#pragma once

#include "sdk/cpp/base/error.h"

namespace rehome::contracts {

// Creates `dir` with odd names, modes and times, links, holes, and a file of `largest` bytes.
Status make_awkward_tree(const Path& dir, size_t largest);
// Changes such a tree in each way that a later round must carry.
Status change_awkward_tree(const Path& dir);

// Fails, naming the first difference, unless `copy` has the same paths as `original`, each of the same kind
// and mode, and with the same bytes, time and links. It skips the paths that begin with one of `except`.
Status require_same_tree(const Path& original, const Path& copy, const std::vector<Path>& except = {});

}  // namespace rehome::contracts
