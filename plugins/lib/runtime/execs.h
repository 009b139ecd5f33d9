// The commands that `rehome instance exec` runs for an instance, which count among the app's processes. Each
// is a Tree whose supervisor is app-exec, and is listed in the run directory before it begins.
#pragma once

#include "plugins/lib/runtime/exec_plan.h"
#include "plugins/lib/runtime/process_tree.h"
#include "sdk/cpp/hooks/access.h"
#include "sdk/cpp/plugin/context.h"
#include "sdk/internal/os/process.h"

namespace rehome::runtime {

// Returns a value for Tree::mark.
int64_t random_mark();

// Returns a plan with the command's user and directory. The command must have a user.
ExecPlan plan_of(const Command& command);

// Fails with Code::forbidden if the instance is fenced. Requires the run directory's lock.
Status refuse_exec_if_fenced(const Instance& instance);
// Lists the caller, and returns the app-exec that runs the command's arguments with its environment, as
// `plan` says. The run directory's lock must have been held since refuse_exec_if_fenced().
Result<ExecProgram> begin_exec(const ExecRequest& request, const Command& command, ExecPlan plan);

// Returns whether one of the instance's commands is running. It lists no processes.
Result<bool> has_running_exec(const Instance& instance);
// Ends all of the instance's commands, and returns once they are gone. Requires the run directory's lock.
Status end_execs(const Context& context, const Instance& instance);
// Returns those of `processes` that belong to one of the instance's commands.
Result<std::vector<Process>> exec_members(const Instance& instance, const std::vector<Process>& processes);

}  // namespace rehome::runtime
