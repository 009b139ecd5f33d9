// Lets tests observe which files the archive opens and syncs.
#pragma once

#include <set>
#include <string>

#include "tests/plugins/data/archive/fixture.h"

namespace rehome::testing {

using Names = std::set<std::string>;

// Returns the files below `top` that `work` opens. Directories are left out.
Names files_opened(const Path& top, const std::function<void()>& work);

// Returns the paths that `work` passes to fsync, and "everything" for a syncfs. It sees only handlers that
// are called directly, on this thread.
Names paths_synced(const std::function<void()>& work);

}  // namespace rehome::testing
