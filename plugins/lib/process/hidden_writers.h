// Finds writers that /proc does not show: another user's processes, those in another PID namespace, and those
// that opened a file through a hard link or a bind mount. The kernel refuses a read lease (F_SETLEASE) on a
// file that anybody has open for writing, so asking for one reveals them. The runtimes and the pruner use
// this.
#pragma once

#include <set>

#include "sdk/cpp/types/app.h"

namespace rehome {

// Both lists hold paths relative to the directory that was searched.
struct LeaseFindings {
  std::vector<Path> open;  // Files that are open or mapped for writing. At most five are listed.
  // Databases that could not be tested, because this user may not take a lease on them or their file system
  // has no leases.
  std::vector<Path> untested;
};

// Tests `files` or, if none are given, every file below `directory` that `exclude` does not match. Each lease
// is released at once, so it does not hold up a process that opens the file. This process keeps its POSIX
// locks.
Result<LeaseFindings> try_leases(const Path& directory, const std::optional<std::vector<Path>>& files,
                                 const std::vector<std::string>& exclude);

// Returns true if the kernel shows that no process has any file below `directory` open or mapped, not even
// for reading. It returns false on any doubt, and for a directory of more than a few hundred entries. A
// process that opens a file at that very moment is held up briefly, so it is not for an app that runs.
bool is_surely_unused(const Path& directory);

// Returns the pids, of any user, that hold a POSIX lock on one of `files`. A connection to a WAL database
// always holds one. Reading /proc/locks takes some milliseconds, so avoid this during a pause.
Result<std::set<int64_t>> lock_holders(const Path& directory, const std::vector<Path>& files);

}  // namespace rehome
