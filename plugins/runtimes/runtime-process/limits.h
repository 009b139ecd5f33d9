// Applies an app's `limits` through cgroup v2. Each instance that has any gets a group of its own below one
// parent. The app and the commands of `instance exec` are in it, and their supervisors are not.
#pragma once

#include "sdk/cpp/types/app.h"
#include "sdk/internal/os/files.h"

namespace rehome::runtime {

// Holds only the configured path, so it is thread-safe. Changes require the run directory's lock.
class InstanceGroups {
 public:
  // An empty `parent` means the group `rehome` at the top of the hierarchy.
  explicit InstanceGroups(Path parent) : parent_(std::move(parent)) {}

  // Returns a sentence that says which of the app's limits this box cannot apply and why, or an empty string.
  // It changes nothing.
  std::string warning_about(const App& app) const;

  // Makes the instance's group, sets each limit that this box can apply, and returns the group. Returns an
  // empty path if there is no such limit.
  Result<Path> prepare(const Instance& instance) const;
  // Returns the instance's group, or an empty path if it has none.
  Path find(const Instance& instance) const;
  // Removes the group, unless a process is in it.
  void remove(const Instance& instance) const;

 private:
  Path parent() const;

  Path parent_;
};

}  // namespace rehome::runtime
