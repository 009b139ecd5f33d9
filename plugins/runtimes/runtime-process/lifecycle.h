// The hooks that start, stop and fence an instance, and those that say what of it runs.
#pragma once

#include "plugins/lib/runtime/file_use_tracker.h"
#include "plugins/lib/runtime/run_dir.h"
#include "plugins/runtimes/runtime-process/process_tree.h"
#include "sdk/cpp/hooks/runtime.h"
#include "sdk/cpp/plugin/call.h"

namespace rehome::runtime {

Result<RunState> start(Call& call, const InstanceRequest& request);
Status stop(Call& call, const InstanceRequest& request);
Status fence(Call& call, const FenceRequest& request);
Result<RunState> status(Call& call, const InstanceRequest& request);
Result<StopEvidence> stop_evidence(Call& call, const EvidenceRequest& request);

// Of the last start in this boot. Its processes may be long gone.
Result<std::optional<Tree>> last_tree(const Instance& instance);

AppRun run_of(const Tree& tree);

inline Path log_file(const Instance& instance) { return instance.run_dir / "app.log"; }

}  // namespace rehome::runtime
