// Telling whether a path is in an instance's directory, which a container or a bind mount knows by another
// name.
#pragma once

#include <sys/stat.h>

#include "plugins/lib/process/processes.h"

namespace rehome {

class DataDirectory {
 public:
  static Result<DataDirectory> at(const Path& directory);

  // What to put before a path of `process` to reach it from here. Empty if it has this process's mounts.
  std::string root_of(const Process& process) const;

  // Takes a path as the kernel gives it, and `root_of` its process. Gives the part that follows the
  // directory, or nothing if the path is no part of the instance. With a root, a bind mount of the directory
  // counts too.
  std::optional<std::string> below(const std::string& path, const std::string& root) const;

  std::string path_of(const std::string& inside) const { return prefix_ + inside; }

 private:
  DataDirectory(const Path& real, const std::optional<struct stat>& status);
  size_t end_of_mount_in(const std::string& path, const std::string& root) const;

  std::string prefix_;
  std::optional<struct stat> status_;
  ino_t own_mounts_;
};

}  // namespace rehome
