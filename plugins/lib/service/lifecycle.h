// The handlers for starting, stopping and fencing a service, and for reporting what of it runs.
// They act only through the configured commands, and never signal a process. The first three take the run
// directory's lock, so any thread may call them.
#pragma once

#include "sdk/cpp/hooks/runtime.h"
#include "sdk/cpp/plugin/context.h"

namespace rehome::runtime {

// runtime.start. Writes the launch file, runs `start`, and waits briefly for `status` to confirm it. Fails
// with Code::forbidden if the instance is fenced.
Result<RunState> start_service(Call& call, const InstanceRequest& request);
// runtime.stop. Durably records the service's processes, runs `stop`, and waits up to `stop_timeout` for them
// to exit. Success does not prove the stop; only `service_evidence` does.
Status stop_service(Call& call, const InstanceRequest& request);
// runtime.fence. Sets or lifts rehome's fence durably, and runs `fence` or `unfence`. Waits if that command
// fails.
Status fence_service(Call& call, const FenceRequest& request);
// runtime.status. The service counts as fenced only once the `fence` command, if there is one, has succeeded.
Result<RunState> service_status(Call& call, const InstanceRequest& request);
// runtime.stop_evidence.
Result<StopEvidence> service_evidence(Call& call, const EvidenceRequest& request);

// Returns true if rehome has both fenced and stopped the service on this box. A box that merely took part in
// the move of another box's instance has only the fence, and a service of that app there is not the
// instance's.
Result<bool> has_stopped_and_fenced(const Instance& instance);

// Fails with Code::invalid if the app has published builds. Its service manager could start it on a build
// that the build state does not record.
Status refuse_builds(const App& app);

}  // namespace rehome::runtime
