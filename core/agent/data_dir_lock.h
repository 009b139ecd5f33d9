// An agent's hold on its data_dir.
#pragma once

#include "sdk/cpp/plugin/context.h"
#include "sdk/internal/box/disk.h"

namespace rehome {

class DataDirLock {
 public:
  // Fails while another agent runs.
  static Result<std::unique_ptr<DataDirLock>> take(const Disk& disk);
  DataDirLock(FileLock lock, File file) : lock_(std::move(lock)), file_(std::move(file)) {}
  DataDirLock(const DataDirLock&) = delete;
  DataDirLock& operator=(const DataDirLock&) = delete;
  ~DataDirLock();

  // An agent that was killed may have made a change and not yet synced it. This one would find it made, build
  // on it, and lose it with the power. So after such an end, the file systems of `places` are synced first.
  Status sync_after_crash(const std::vector<Path>& places);

 private:
  FileLock lock_;
  File file_;  // The lock's. It is empty only after an agent that ended in good order.
  bool is_synced_ = false;
};

}  // namespace rehome
