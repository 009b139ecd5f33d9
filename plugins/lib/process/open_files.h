// Which processes use which files. A directory is recognised by its path and, in a process with mounts of its
// own, wherever it is mounted there. A process that this user may not look into shows nothing. No POSIX lock
// of the calling process is disturbed.
#pragma once

#include "plugins/lib/process/processes.h"
#include "sdk/cpp/types/app.h"

namespace rehome {

struct Descriptor {
  int64_t number = 0;
  std::string target;  // A path, or something like "socket:[1234]".
};

// Nothing when they cannot be seen.
Result<std::optional<std::vector<Descriptor>>> descriptors_of(const Process& process);
// The path under /proc that leads to the descriptor's file, whatever mounts the process has.
Path link_of(const Process& process, const Descriptor& descriptor);
Result<bool> is_open_for_writing(const Process& process, const Descriptor& descriptor);

// Those of `suspects` that have a database below `directory` open, or any file there open or mapped for
// writing. Deleted and excluded files do not count, and neither does this process.
Result<std::vector<Process>> find_strays(const std::vector<Process>& suspects, const Path& directory,
                                         const Selection& selection);

// Whether it is a SQLite database, plain or encrypted. It opens the file, so see own_descriptors.h.
bool looks_like_database(const Path& path);

}  // namespace rehome
