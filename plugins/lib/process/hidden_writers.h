// Finding writers that /proc does not show: another user's processes, those in another PID namespace, and
// those that opened a file through a hard link or a bind mount. The kernel refuses a read lease on a file
// that anybody has open for writing, so asking for one tells.
#pragma once

#include <set>

#include "sdk/cpp/types/app.h"

namespace rehome {

// The paths are relative to the directory.
struct LeaseFindings {
  std::vector<Path> open;  // Open or mapped for writing. There are at most a few.
  // Databases on which this user may take no lease, or whose file system has none.
  std::vector<Path> untested;
};

// Tries `files`, or else every file below `directory` that `exclude` does not cover. It holds no opener up.
Result<LeaseFindings> try_leases(const Path& directory, const std::optional<std::vector<Path>>& files,
                                 const std::vector<std::string>& exclude);

// The processes of any user that hold a POSIX lock on one of `files`, as a connection to a WAL database
// always does. The kernel takes some milliseconds to answer, so this has no place in a pause.
Result<std::set<int64_t>> lock_holders(const Path& directory, const std::vector<Path>& files);

}  // namespace rehome
