// What a runtime tells app-exec, the program that runs one `rehome instance exec`. The command is app-exec's
// arguments. The rest is in its environment, which other users cannot read.
#pragma once

#include "sdk/cpp/base/codec.h"
#include "sdk/cpp/types/app.h"

namespace rehome::runtime {

// The variable that holds the ExecPlan, as JSON.
constexpr const char* exec_plan_variable = "REHOME_EXEC";
// Precedes the name of each of the command's variables, so that one such as LD_PRELOAD does not act on
// app-exec, which may be root.
constexpr std::string_view exec_variable_prefix = "REHOME_EXEC_";

// How long a command has between SIGTERM and SIGKILL. It is short because clients may be waiting for a move.
constexpr Duration exec_grace = 1s;

struct ExecPlan {
  int64_t uid = 0;
  int64_t gid = 0;
  std::vector<int64_t> groups;
  int64_t umask = 022;
  Path directory;
  Path control_group;               // The cgroup to join, or empty.
  std::optional<ProcessId> mounts;  // A process whose view of the file system the command gets.
  int64_t mark = 0;                 // As in Tree.
  Path entry;                       // The file that lists this command, which app-exec removes at its end.
  REHOME_FIELDS(uid, gid, groups, umask, directory, control_group, mounts, mark, entry)
};

}  // namespace rehome::runtime
