// The exclusive lock on data_dir, which the Agent holds while it runs. It also detects that the previous
// agent did not shut down cleanly.
#pragma once

#include "sdk/cpp/plugin/context.h"
#include "sdk/internal/box/disk.h"

namespace rehome {

// Not thread-safe.
class DataDirLock {
 public:
  // Waits up to a second for the lock. Fails with Code::conflict while another agent has it.
  static Result<std::unique_ptr<DataDirLock>> take(const Disk& disk);
  // Use take() instead.
  DataDirLock(FileLock lock, File file) : lock_(std::move(lock)), file_(std::move(file)) {}
  DataDirLock(const DataDirLock&) = delete;
  DataDirLock& operator=(const DataDirLock&) = delete;
  // Records a clean shutdown if sync_after_crash() has succeeded, and releases the lock.
  ~DataDirLock();

  // Call this once, before changing anything. If the previous agent was killed, it syncs the file systems of
  // `places`. That agent may have made a change without syncing it, and this one would build on the change
  // and lose it in a power cut. If one file system fails, the others are still synced, and the next agent
  // retries.
  Status sync_after_crash(const std::vector<Path>& places);

 private:
  FileLock lock_;
  File file_;  // The lock file. It has one byte while an agent runs, and is emptied by a clean shutdown.
  bool is_synced_ = false;
};

// Returns whether an agent has the lock. A command may call it.
bool has_running_agent(const Disk& disk);

}  // namespace rehome
