// Lists and signals this box's processes, by way of /proc and pidfds. A zombie counts as gone, and kernel
// threads are ignored. All functions are thread-safe.
//
// app-supervisor compiles processes.cpp by itself, so that file may use only sdk/cpp/base and
// sdk/internal/os.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sdk/cpp/types/app.h"
#include "sdk/internal/os/system_info.h"

namespace rehome {

// A snapshot of one process, which may have exited since.
struct Process {
  ProcessId id;
  int64_t parent = 0;
  std::string name;
  bool has_executed = true;  // False between fork and exec.
  Path proc;                 // The directory under /proc that shows its descriptors and memory.
};

// Returns nothing if no live process has that pid, or this user may not see it.
Result<std::optional<Process>> find_process(int64_t pid);
// Returns false if the process has exited, even if another now has its pid.
Result<bool> is_alive(ProcessId id);
// Waits with Code::unavailable if /proc is not mounted.
Result<std::vector<Process>> list_processes();
// Returns the cgroup v2 path of the process whose directory is `proc`, or an empty string if it is unknown.
Result<std::string> control_group_of(const Path& proc);

// These read a file, and list the numeric names in a directory, under /proc. Both return nothing if the
// process has gone or this user may not inspect it. Every other error is returned, so that a lack of memory
// or descriptors is never mistaken for an absent process.
Result<std::optional<std::string>> read_proc_file(const Path& path);
Result<std::optional<std::vector<int64_t>>> list_proc_numbers(const Path& directory);

// A pidfd. It refers to one process, and never to a later one that reuses the pid.
class ProcessHandle {
 public:
  // Returns nothing if the process has gone.
  static Result<std::optional<ProcessHandle>> open(ProcessId id);

  // These send a signal, the second with a value as sigqueue(3) does. Errors are ignored, so check afterwards
  // whether the process is still there.
  void signal(int number) const;
  void signal(int number, int value) const;
  // Waits up to `patience` for the process to exit, and returns true as soon as it has.
  bool await_exit(Duration patience) const;

 private:
  explicit ProcessHandle(Fd fd) : fd_(std::move(fd)) {}
  Fd fd_;
};

}  // namespace rehome
