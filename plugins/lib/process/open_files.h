// Finds out from /proc which processes use which files. The runtimes use it to prove that an app has stopped,
// the replica to find a database's writers, and the pruner to spare open files. A process that this user may
// not inspect appears to use nothing; hidden_writers.h covers those.
//
// Closing any descriptor of a file drops all POSIX locks on it that were taken through the same descriptor
// table, and the agent may hold SQLite's locks. So code that opens files which may be databases runs inside
// `with_own_descriptors`.
#pragma once

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <future>

#include "plugins/lib/process/processes.h"
#include "sdk/cpp/base/error.h"
#include "sdk/cpp/types/app.h"

namespace rehome {

// Gives the calling thread a private descriptor table that holds only the standard streams.
inline Status leave_shared_descriptors() {
  if (::close_range(STDERR_FILENO + 1, ~0U, CLOSE_RANGE_UNSHARE) == 0) return {};
  return os_error(errno, "cannot inspect open files without", "the close_range call of Linux 5.9");
}

// Runs `work` on a new thread with a private descriptor table, waits for it, and returns its Result. `work`
// cannot use the caller's descriptors, and must not return any.
template <class Work>
auto with_own_descriptors(const Work& work) {
  const auto isolated = [&]() -> decltype(work()) {
    TRY(leave_shared_descriptors());
    return work();
  };
  return std::async(std::launch::async, isolated).get();
}

// Tells whether a path is inside an instance's directory, even if a container or a bind mount knows that
// directory by another name. Immutable, and so thread-safe.
class InstanceDirMatcher {
 public:
  // `directory` need not exist. Symlinks in its path are resolved.
  static Result<InstanceDirMatcher> at(const Path& directory);

  // Returns the prefix through which this process reaches the paths of `process`: /proc/PID/root, or an empty
  // string if both are in the same mount namespace.
  std::string root_of(const Process& process) const;

  // Returns `path` relative to the instance's directory, or nothing if it is outside or reserved for rehome.
  // `path` is as the kernel reports it for some process, and `root` is `root_of` that process. If `root` is
  // not empty, a bind mount of the directory matches too.
  std::optional<std::string> below(const std::string& path, const std::string& root) const;

  // The reverse of `below`: returns this process's absolute path for a relative one.
  std::string path_of(const std::string& inside) const { return prefix_ + inside; }

 private:
  InstanceDirMatcher(const Path& real, const std::optional<struct stat>& status);
  size_t end_of_mount_in(const std::string& path, const std::string& root) const;

  std::string prefix_;
  std::optional<struct stat> status_;
  ino_t own_mounts_;
};

// One entry of /proc/PID/fd.
struct Descriptor {
  int64_t number = 0;
  std::string target;  // A path, or something like "socket:[1234]".
};

// Returns nothing if the process has gone, or this user may not inspect it.
Result<std::optional<std::vector<Descriptor>>> descriptors_of(const Process& process);
// Returns the path under /proc that leads to the descriptor's file, whatever mounts the process has.
Path link_of(const Process& process, const Descriptor& descriptor);
Result<bool> is_open_for_writing(const Process& process, const Descriptor& descriptor);

// Returns those of `suspects` that have a database below `directory` open, or any file there open or mapped
// for writing. Deleted and excluded files do not count, and neither does this process. It leaves this
// process's POSIX locks alone.
Result<std::vector<Process>> find_strays(const std::vector<Process>& suspects, const Path& directory,
                                         const Selection& selection);

// Returns true if the file is a SQLite database, plain or encrypted, and false if it is not or cannot be
// read. It opens the file, so call it inside `with_own_descriptors`.
bool looks_like_database(const Path& path);

}  // namespace rehome
