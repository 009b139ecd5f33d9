// Holds a database's writers still with SIGSTOP. Unlike a lock, that never makes SQLite return an error.
#pragma once

#include "plugins/lib/process/processes.h"
#include "sdk/internal/os/spawn.h"

namespace rehome::replica {

constexpr Duration longest_pause = 20s;

// The app's processes with their descendants, and any other process that has `database` open for writing.
// Those that this user may not signal, that are stopped already or that are a shell's jobs are left out.
Result<std::vector<ProcessId>> find_writers(const std::vector<ProcessId>& app, const File& database);

// One pause. A helper process resumes the writers if this one dies, or lets `longest_pause` go by.
class AppPause {
 public:
  // Starts the helper, and pauses nothing yet. The calling thread must outlive the object.
  static Result<std::unique_ptr<AppPause>> prepare(const std::vector<ProcessId>& writers);
  AppPause() = default;
  AppPause(const AppPause&) = delete;
  AppPause& operator=(const AppPause&) = delete;
  ~AppPause() { end(); }

  // Says whether every thread has come to rest.
  Result<bool> begin();
  // Resumes the writers, and returns how long they were paused, rounded up.
  Duration end();

 private:
  std::vector<int64_t> pids_;
  std::vector<ProcessHandle> processes_;
  Fd to_helper_;
  std::optional<Child> helper_;
  std::optional<Stopwatch> paused_for_;
};

}  // namespace rehome::replica
