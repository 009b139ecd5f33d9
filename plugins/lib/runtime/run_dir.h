// The lock and the fence that every runtime keeps in an instance's run directory. The fence is a file whose
// presence forbids starting the app on this box.
#pragma once

#include "sdk/cpp/plugin/context.h"
#include "sdk/cpp/types/app.h"

namespace rehome::runtime {

// Holds only a path. Only `lock` creates the directory.
class RunDir {
 public:
  explicit RunDir(const Instance& instance) : path_(instance.run_dir) {}

  Result<bool> exists() const { return is_present(path_); }
  // Waits for the lock, which must be held for every start, stop and change of the fence. It excludes other
  // threads and processes. Gives up when `context` is cancelled.
  Result<FileLock> lock(const Context& context) const;

  // Any fence file counts, even one that cannot be parsed.
  Result<bool> is_fenced() const { return is_present(fence_file()); }
  // Both require the lock, are idempotent, and are durable on return. `lift_fence` fails if the fence file
  // cannot be parsed.
  Status set_fence() const;
  Status lift_fence() const;

 private:
  Path fence_file() const { return path_ / "fence.json"; }

  Path path_;
};

}  // namespace rehome::runtime
