// Pauses the processes that write to a database, with SIGSTOP. Unlike a lock, a pause never makes SQLite
// return an error to the app. scratch_copy.cpp uses this for databases that have a rollback journal.
#pragma once

#include "plugins/lib/process/processes.h"
#include "sdk/internal/os/process.h"

namespace rehome::replica {

// The time that a caller may keep the app paused. app-resumer resumes the app shortly after it.
constexpr Duration longest_pause = 20s;

// Returns the processes in `app` with their descendants, and any other process that has `database` open for
// writing. It leaves out those that this user may not signal, that are already stopped, or that are jobs of a
// shell.
Result<std::vector<ProcessId>> find_writers(const std::vector<ProcessId>& app, const File& database);

// One pause of a set of processes. The destructor resumes them. The helper program app-resumer does so if
// this process dies or exceeds `longest_pause`. Not thread-safe.
class AppPause {
 public:
  // Starts app-resumer and waits until it is ready. Nothing is paused yet. The calling thread must outlive
  // the object.
  static Result<std::unique_ptr<AppPause>> prepare(const std::vector<ProcessId>& writers);
  AppPause() = default;
  AppPause(const AppPause&) = delete;
  AppPause& operator=(const AppPause&) = delete;
  ~AppPause() { end(); }

  // Sends SIGSTOP. Returns false if some thread has not stopped within 200 ms. Call end() in either case.
  Result<bool> begin();
  // Resumes the processes. Returns how long they were paused, rounded up, or zero if they were not.
  Duration end();

 private:
  std::vector<int64_t> pids_;
  std::vector<ProcessHandle> processes_;
  Fd to_helper_;
  std::optional<Child> helper_;
  std::optional<Stopwatch> paused_for_;
};

}  // namespace rehome::replica
