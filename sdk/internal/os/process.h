// Running other programs, without a shell. Most callers want run_command(), which runs a short command to its
// end. spawn() and become() start long-lived processes, such as plugin helpers and apps.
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

// A program to run. The fields from `input` on apply only to run_command().
struct Command {
  // The first is the program, which is looked up in PATH if it has no slash.
  std::vector<std::string> arguments;
  Path directory;                        // The working directory. Empty means this process's.
  std::optional<Variables> environment;  // The whole environment. Unset means this process's.
  std::optional<User> user;              // Unset means this process's. Switching to another takes root.
  std::string input;                     // The standard input.
  Duration timeout = 30s;
  size_t output_limit = size_t{1} << 20U;  // For each of the two output streams. Further bytes are dropped.
  std::function<bool()> cancelled;  // If set, it is polled, and true ends the command as the timeout does.
};

// The result of a command that ran to its end.
struct Finished {
  int exit_status = 0;  // For a command that was killed, 128 plus the signal's number.
  std::string output;   // Its standard output.
  std::string errors;   // Its standard error.
};

// Runs the command, and blocks until it has exited. Thread-safe. An exit status other than 0 is not an error,
// but a command that cannot be started is. At the timeout the command's process group is killed, and the
// outcome is `unknown`.
//
// The command inherits no descriptor and no signal mask, and is killed if this process dies. Processes that
// it leaves running in the background are not waited for.
Result<Finished> run_command(const Command& command);

// Returns the program that a script's #! line names, followed by the one that it has `env` look up. It is
// empty for any other file. As for the kernel, a carriage return is part of a name.
std::vector<std::string> interpreters_of(const Path& script);
// Fails with the reason if this process could not execute the command's program, or its interpreter. It runs
// nothing.
Status check_runnable(const Command& command);

// A pipe whose ends both close on exec, and whose reading end never blocks.
struct Pipe {
  static Result<Pipe> make();
  // Makes a pipe that `user` owns, so that the user's programs can reopen it as /dev/stdout.
  static Result<Pipe> make_for(const std::optional<User>& user);
  Fd reader;
  Fd writer;
};

// The descriptors that become a program's 0, 1 and 2.
struct StandardStreams {
  int input = -1;
  int output = -1;
  int errors = -1;
};

// Returns a pidfd, which refers to the same process even if its pid is reused, and becomes readable when the
// process exits. On an error it returns an empty Fd, with errno set.
Fd open_process(pid_t pid);

// Owns a child process, which leads its own process group. Unless wait() was called, the destructor kills
// that group and reaps the child.
class Child {
 public:
  Child(Child&& other) noexcept : pid_(std::exchange(other.pid_, 0)) {}
  Child& operator=(Child&&) = delete;
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  pid_t pid() const { return pid_; }
  // Blocks until the child exits. Returns its exit status, or 128 plus the signal's number. Call it once.
  Result<int> wait();

 private:
  friend Result<Child> spawn(const Command& command, const StandardStreams& streams);
  explicit Child(pid_t pid) : pid_(pid) {}
  pid_t pid_;
};

// Starts the program in a session of its own, with default signal handling and no descriptors but `streams`.
// Returns once the exec has succeeded or failed. Thread-safe, but the child is killed if the calling thread
// ends before it does.
Result<Child> spawn(const Command& command, const StandardStreams& streams);
// Like spawn(), but replaces this process, which must not lead a process group. It returns only on an error.
// The process is then half set up for the program, so the caller must exit.
Status become(const Command& command, const StandardStreams& streams);

// Returns this process's children, including those that have exited and were not yet reaped.
std::vector<pid_t> child_processes();

}  // namespace rehome
