// Stopping an instance, and proving it. Nothing is sealed or parked without that proof.
#pragma once

#include "sdk/cpp/hooks/runtime.h"
#include "sdk/cpp/plugin/context.h"

namespace rehome {

// As EvidenceRequest::files. A step in a pause names the databases, since trying a file takes a system call.
using ProvenFiles = std::optional<std::vector<Path>>;
inline constexpr std::nullopt_t every_file = std::nullopt;

Status fence(Context& context, const Instance& instance);

// rehome's own reader is no stray.
Result<StopEvidence> stop_evidence(Context& context, const Instance& instance, const ProvenFiles& files);
// The evidence, after a stop if any of the app's processes is left.
Result<StopEvidence> stop_what_survives(Context& context, const Instance& instance, const ProvenFiles& files);

// Waits, naming what is in the way, unless the evidence proves the stop.
Status require_stop(const StopEvidence& evidence);
// Fails if the evidence could never prove one.
Status require_no_blind_spot(const StopEvidence& evidence);

// Waits until the stop is proven for every file.
Status fence_and_stop(Context& context, const Instance& instance);

}  // namespace rehome
