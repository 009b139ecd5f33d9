// The runtime hooks that give an operator access to an app: its log, and a command that runs like the app.
// Only `rehome logs` and `rehome instance exec` call them, so a runtime may lack either.
#pragma once

#include "sdk/cpp/hooks/hook.h"
#include "sdk/cpp/types/app.h"

namespace rehome {

struct LogRequest {
  Instance instance;
  int64_t lines = 0;    // How many of the last lines are wanted.
  bool follow = false;  // New lines are wanted too, as they come.
  REHOME_FIELDS(instance, lines, follow)
};

// Exactly one of the fields is set.
struct LogSource {
  Path file;  // The log. When it is full it may be renamed to FILE.1, and begun anew.
  // A command that prints what was asked for. It runs as the caller. If it ends with status 0 while the log
  // is followed, the hook is called again for 0 lines.
  std::vector<std::string> command;
  REHOME_FIELDS(file, command)
};

struct ExecRequest {
  Instance instance;
  std::vector<std::string> command;  // Its words have no placeholders.
  ProcessId caller;                  // The process that will execute the answer's program.
  std::string terminal;              // The caller's TERM, or empty if it has no terminal.
  REHOME_FIELDS(instance, command, caller, terminal)
};

// The caller replaces itself with this program, which keeps its process id, user and standard streams.
struct ExecProgram {
  std::vector<std::string> arguments;  // The first is an absolute path.
  Variables environment;               // The whole environment. It may hold secrets.
  REHOME_FIELDS(arguments, environment)
};

namespace hooks {

inline constexpr Hook<LogRequest, LogSource> runtime_logs{
    "runtime.logs", trait::by_name,
    "Returns the file that has the app's output, or a command that prints it."};

// A provider serialises it with runtime.stop and runtime.fence. runtime.start leaves the command running.
inline constexpr Hook<ExecRequest, ExecProgram> runtime_exec{
    "runtime.exec", trait::by_name | trait::once,
    "Returns a program that runs a command with the app's user, directory and environment. From then on, "
    "runtime.stop ends `caller` and all that it starts, and runtime.stop_evidence lists them as survivors. "
    "Fails with forbidden while the instance is fenced."};

}  // namespace hooks
}  // namespace rehome
