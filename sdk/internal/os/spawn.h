// Starting a program in a clean process, with no shell. Most callers want command.h.
#pragma once

#include "sdk/internal/os/command.h"

namespace rehome {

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

}  // namespace rehome
