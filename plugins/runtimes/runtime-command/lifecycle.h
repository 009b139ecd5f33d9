// The hooks that start, stop and fence a service, and those that say what of it runs. None signals a process.
#pragma once

#include "sdk/cpp/hooks/runtime.h"
#include "sdk/cpp/plugin/call.h"

namespace rehome::runtime {

Result<RunState> start_service(Call& call, const InstanceRequest& request);
Status stop_service(Call& call, const InstanceRequest& request);
Status fence_service(Call& call, const FenceRequest& request);
Result<RunState> service_status(Call& call, const InstanceRequest& request);
Result<StopEvidence> service_evidence(Call& call, const EvidenceRequest& request);

// Whether rehome has fenced and stopped the service on this box. A box that merely took part in the move of
// another box's instance has the fence alone, and a service of that app there is not the instance's.
Result<bool> has_stopped_and_fenced(const Instance& instance);

// A service could start on a build that the build state does not show.
Status refuse_builds(const App& app);

}  // namespace rehome::runtime
