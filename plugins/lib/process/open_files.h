// Which processes use which files. A directory is recognised by its path and, in a process with mounts of its
// own, wherever it is mounted there. A process that this user may not look into shows nothing. No POSIX lock
// of the calling process is disturbed.
#pragma once

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <future>

#include "plugins/lib/process/processes.h"
#include "sdk/cpp/base/error.h"
#include "sdk/cpp/types/app.h"

namespace rehome {

// Gives the calling thread a descriptor table of its own, with only the standard streams in it.
inline Status leave_shared_descriptors() {
  if (::close_range(STDERR_FILENO + 1, ~0U, CLOSE_RANGE_UNSHARE) == 0) return {};
  return os_error(errno, "cannot inspect open files without", "the close_range call of Linux 5.9");
}

// Runs `work`, which returns a Result, on a thread that has done that.
template <class Work>
auto with_own_descriptors(const Work& work) {
  const auto isolated = [&]() -> decltype(work()) {
    TRY(leave_shared_descriptors());
    return work();
  };
  return std::async(std::launch::async, isolated).get();
}

class InstanceDirMatcher {
 public:
  static Result<InstanceDirMatcher> at(const Path& directory);

  // What to put before a path of `process` to reach it from here. Empty if it has this process's mounts.
  std::string root_of(const Process& process) const;

  // Takes a path as the kernel gives it, and `root_of` its process. Gives the part that follows the
  // directory, or nothing if the path is no part of the instance. With a root, a bind mount of the directory
  // counts too.
  std::optional<std::string> below(const std::string& path, const std::string& root) const;

  std::string path_of(const std::string& inside) const { return prefix_ + inside; }

 private:
  InstanceDirMatcher(const Path& real, const std::optional<struct stat>& status);
  size_t end_of_mount_in(const std::string& path, const std::string& root) const;

  std::string prefix_;
  std::optional<struct stat> status_;
  ino_t own_mounts_;
};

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
