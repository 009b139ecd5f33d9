#include "plugins/lib/runtime/run_dir.h"

#include <thread>

#include "sdk/internal/store/document.h"

namespace rehome::runtime {
namespace {

struct Fence {
  static constexpr int64_t format = 1;
  Time since;
  REHOME_FIELDS(since)
};

}  // namespace

Result<FileLock> RunDir::lock(const Context& context) const {
  TRY(make_directories(path_.parent_path(), passable_directory));
  TRY(make_directories(path_, private_directory));
  while (true) {
    Result<FileLock> taken = FileLock::try_take(path_ / "runtime.lock");
    if (!failed_with(taken, Code::conflict)) return taken;
    TRY(context.check_not_cancelled());
    std::this_thread::sleep_for(1ms);
  }
}

// Both functions sync even if there is nothing to change, because the process that made the change may have
// died before its own sync.
Status RunDir::set_fence() const {
  if (TRY(is_fenced())) return sync_directory(path_);
  return save_document(fence_file(), Fence{Time::now()});
}

Status RunDir::lift_fence() const {
  if (!TRY(load_document<Fence>(fence_file()))) return sync_directory(path_);
  return remove_durably(fence_file());
}

}  // namespace rehome::runtime
