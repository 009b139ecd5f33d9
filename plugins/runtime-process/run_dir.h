// What the runtime keeps on disk for one instance. Only `lock` creates the directory.
#pragma once

#include "plugins/runtime-process/tree.h"
#include "sdk/model/app.h"
#include "sdk/model/context.h"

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

  // Of the last start in this boot. Its processes may be long gone.
  Result<std::optional<Tree>> last_tree() const;
  // The same, if its main process is alive.
  Result<std::optional<Tree>> running_tree() const;
  Status record(const Tree& tree) const;

  Path log_file() const { return path_ / "app.log"; }

 private:
  Path fence_file() const { return path_ / "fence.json"; }
  Path tree_file() const { return path_ / "process.json"; }
  Path path_;
};

}  // namespace rehome::runtime
