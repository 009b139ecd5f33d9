// Stops an instance's app, and proves that nothing can still write to its data. No data is sealed or parked
// without that proof. The roles and the agent share these wrappers of the runtime hooks. See "Stop evidence"
// in docs/apps.md.
#pragma once

#include "sdk/cpp/hooks/runtime.h"
#include "sdk/cpp/plugin/context.h"

namespace rehome {

// The files that must be proven closed, as in EvidenceRequest::files. Testing a file takes a system call, so
// a step in a live move's pause names only the databases.
using ProvenFiles = std::optional<std::vector<Path>>;
inline constexpr std::nullopt_t every_file = std::nullopt;

// Bans starting the app on this box, durably, unless it is fenced already. It does not stop the app.
Status fence(Context& context, const Instance& instance);

// Gathers the evidence, and stops nothing. The replica's own read-only processes do not count as strays.
Result<StopEvidence> stop_evidence(Context& context, const Instance& instance, const ProvenFiles& files);
// Stops the app if any of its processes is left, and returns the evidence from after that.
Result<StopEvidence> stop_what_survives(Context& context, const Instance& instance, const ProvenFiles& files);

// Succeeds if the evidence proves the stop. Otherwise waits, with a reason that names what is in the way.
Status require_stop(const StopEvidence& evidence);
// Fails with Code::forbidden if the runtime could never prove a stop on this box.
Status require_no_blind_spot(const StopEvidence& evidence);

// Fences and stops the app. Succeeds only if the stop is then proven for every file, and otherwise waits as
// require_stop() does.
Status fence_and_stop(Context& context, const Instance& instance);

}  // namespace rehome
