// The hooks that start, stop and fence an instance, and those that say what of it runs.
#pragma once

#include "sdk/cpp/hooks/runtime.h"
#include "sdk/cpp/plugin/call.h"

namespace rehome::runtime {

Result<RunState> start(Call& call, const InstanceRequest& request);
Status stop(Call& call, const InstanceRequest& request);
Status fence(Call& call, const FenceRequest& request);
Result<RunState> status(Call& call, const InstanceRequest& request);
Result<StopEvidence> stop_evidence(Call& call, const EvidenceRequest& request);

}  // namespace rehome::runtime
