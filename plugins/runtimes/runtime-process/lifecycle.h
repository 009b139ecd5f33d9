// runtime-process's handlers for starting, stopping and fencing an instance, and for reporting what of it
// runs. Their state is in the run directory and the kernel, so a new agent takes over from the last. The
// first four take the run directory's lock, so any thread may call them.
#pragma once

#include "plugins/lib/runtime/file_use_tracker.h"
#include "plugins/lib/runtime/process_tree.h"
#include "plugins/lib/runtime/run_dir.h"
#include "plugins/runtimes/runtime-process/limits.h"
#include "sdk/cpp/hooks/access.h"
#include "sdk/cpp/hooks/runtime.h"
#include "sdk/cpp/plugin/context.h"

namespace rehome::runtime {

// The plugin's state. The shared handlers take it for its base class.
struct ProcessRuntime : FileUseTracker {
  explicit ProcessRuntime(Path parent_group) : groups(std::move(parent_group)) {}
  const InstanceGroups groups;
};
inline const InstanceGroups& control_groups(Call& call) {
  return static_cast<ProcessRuntime&>(call.state<FileUseTracker>()).groups;
}

// runtime.start. Ends what is left of the last run, and returns once the app's program has been executed. The
// new processes are recorded on disk before that. Fails with Code::forbidden if the instance is fenced.
Result<RunState> start(Call& call, const InstanceRequest& request);
// runtime.stop. Sends SIGTERM, then SIGKILL after `stop_timeout`, and returns once the whole tree is gone,
// with the commands of `instance exec`. Waits with Code::unavailable if a process survives SIGKILL.
Status stop(Call& call, const InstanceRequest& request);
// runtime.exec.
Result<ExecProgram> exec(Call& call, const ExecRequest& request);
// runtime.fence. The change is durable on return. It does not stop a running app.
Status fence(Call& call, const FenceRequest& request);
// runtime.status.
Result<RunState> status(Call& call, const InstanceRequest& request);
// runtime.stop_evidence.
Result<StopEvidence> stop_evidence(Call& call, const EvidenceRequest& request);

// Reads the process tree of the last start in this boot. Its processes may be long gone.
Result<std::optional<Tree>> last_tree(const Instance& instance);

// Returns the instance with the user that its app still runs as, if `user: per-instance` has been turned on
// or off since its start. The directory is that user's until the next start.
Result<Instance> as_it_runs(const Call& call, Instance instance);

// Describes the tree to the FileUseTracker.
AppRun run_of(const Tree& tree);

// The file to which the supervisor writes the app's output.
inline Path log_file(const Instance& instance) { return instance.run_dir / "app.log"; }

}  // namespace rehome::runtime
