// This box's processes, as /proc shows them. A zombie counts as gone.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sdk/cpp/types/process_id.h"
#include "sdk/internal/os/boot.h"

namespace rehome {

struct Process {
  ProcessId id;
  int64_t parent = 0;
  std::string name;
  bool has_executed = true;  // False between fork and exec.
  Path proc;                 // The directory that shows its descriptors and memory.
};

Result<std::optional<Process>> find_process(int64_t pid);
Result<bool> is_alive(ProcessId id);
// Without kernel threads.
Result<std::vector<Process>> list_processes();
// Takes a process's directory. The group is that of the unified hierarchy; empty when that cannot be told.
Result<std::string> control_group_of(const Path& proc);

// Both give nothing for a process that has gone, or that this user may not look into. Any other error is
// one, so that a lack of memory or descriptors never reads as an absence.
Result<std::optional<std::string>> read_proc_file(const Path& path);
Result<std::optional<std::vector<int64_t>>> list_proc_numbers(const Path& directory);

// A hold on one process, which cannot slip to a later one with the same pid.
class ProcessHandle {
 public:
  // Nothing when it has gone.
  static Result<std::optional<ProcessHandle>> open(ProcessId id);

  // Neither says whether the signal arrived: look whether the process is still there.
  void signal(int number) const;
  void signal(int number, int value) const;
  // Says whether it has exited, as soon as it has.
  bool await_exit(Duration patience) const;

 private:
  explicit ProcessHandle(Fd fd) : fd_(std::move(fd)) {}
  Fd fd_;
};

}  // namespace rehome
