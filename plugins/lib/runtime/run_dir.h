// What every runtime keeps on disk for one instance. Only `lock` creates the directory.
#pragma once

#include "sdk/cpp/plugin/context.h"
#include "sdk/cpp/types/app.h"

namespace rehome::runtime {

class RunDir {
 public:
  explicit RunDir(const Instance& instance) : path_(instance.run_dir) {}

  Result<bool> exists() const { return is_present(path_); }
  // Held for every start, stop and change of the fence.
  Result<FileLock> lock(const Context& context) const;

  // A fence that cannot be read is a fence.
  Result<bool> is_fenced() const { return is_present(fence_file()); }
  Status set_fence() const;
  Status lift_fence() const;

 private:
  Path fence_file() const { return path_ / "fence.json"; }

  Path path_;
};

}  // namespace rehome::runtime
