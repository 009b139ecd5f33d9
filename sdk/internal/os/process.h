// Starting a program in a clean process, with no shell. Most callers want command.h.
#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "sdk/cpp/base/time.h"
#include "sdk/internal/os/files.h"
#include "sdk/internal/os/system_info.h"

namespace rehome {

struct Command {
  std::vector<std::string> arguments;    // A first one without a slash is looked up in PATH.
  Path directory;                        // Empty: this process's.
  std::optional<Variables> environment;  // Nothing: this process's.
  std::optional<User> user;              // Nothing: this process's.
  std::string input;
  Duration timeout = 30s;
  size_t output_limit = size_t{1} << 20U;  // Of each stream; what comes after is dropped.
  std::function<bool()> cancelled;         // If set, asked now and then; true acts as the timeout does.
};

struct Finished {
  int exit_status = 0;  // 128 plus the signal for one that was killed.
  std::string output;
  std::string errors;
};

// Safe with other threads running. The command inherits no descriptor or signal mask. One that cannot be
// started fails. At the timeout its process group is killed, and the outcome is unknown. It is killed
// too if this process dies. What it leaves running in the background is not waited for.
Result<Finished> run_command(const Command& command);

// Both ends close on exec, and reading never blocks.
struct Pipe {
  static Result<Pipe> make();
  // One that `user` owns, so that its programs can open it again as /dev/stdout.
  static Result<Pipe> make_for(const std::optional<User>& user);
  Fd reader;
  Fd writer;
};

// What becomes the program's descriptors 0, 1 and 2.
struct StandardStreams {
  int input = -1;
  int output = -1;
  int errors = -1;
};

// A descriptor that names a process for good, and can be read once that has exited. Empty, with errno set,
// when there is none.
Fd open_process(pid_t pid);

// A process of this one's, which leads its own group. Unless it was waited for, the group is killed.
class Child {
 public:
  Child(Child&& other) noexcept : pid_(std::exchange(other.pid_, 0)) {}
  Child& operator=(Child&&) = delete;
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  pid_t pid() const { return pid_; }
  // The exit status, or 128 plus the signal.
  Result<int> wait();

 private:
  friend Result<Child> spawn(const Command& command, const StandardStreams& streams);
  explicit Child(pid_t pid) : pid_(pid) {}
  pid_t pid_;
};

// Both use the command's arguments, directory, environment and user. The program gets a session of its own,
// default signal handling and no descriptor but `streams`.

// Safe with other threads running. The child is killed if the calling thread ends first.
Result<Child> spawn(const Command& command, const StandardStreams& streams);
// Replaces this process, which must lead no process group. If it returns, all that is left to do is to exit.
Status become(const Command& command, const StandardStreams& streams);

// Those that have exited and were not waited for are among them.
std::vector<pid_t> child_processes();

}  // namespace rehome
