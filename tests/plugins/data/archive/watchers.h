// What the archive does to the disk, as the kernel sees it.
#pragma once

#include <set>
#include <string>

#include "tests/plugins/data/archive/fixture.h"

namespace rehome::testing {

using Names = std::set<std::string>;

// The files below `top`, directories aside, that are opened during the work.
Names files_opened(const Path& top, const std::function<void()>& work);

// The paths that are given to fsync during the work, and "everything" for syncfs. It sees only handlers that
// are called directly, on this thread.
Names paths_synced(const std::function<void()>& work);

}  // namespace rehome::testing
