// Running a short command to its end, with no shell.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "sdk/cpp/base/time.h"
#include "sdk/internal/os/files.h"
#include "sdk/internal/os/users.h"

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

}  // namespace rehome
