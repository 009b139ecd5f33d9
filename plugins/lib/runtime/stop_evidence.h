// The parts of stop evidence that do not depend on who started the app.
#pragma once

#include "plugins/lib/process/processes.h"
#include "sdk/cpp/hooks/runtime.h"

namespace rehome::runtime {

std::vector<FoundProcess> to_found_processes(const std::vector<Process>& processes);
bool is_among(const std::vector<Process>& processes, const Process& one);

// Those of `processes` that use the instance's data, and are neither the app's own nor rehome's readers.
Result<std::vector<Process>> strays_among(std::vector<Process> processes, const std::vector<Process>& own,
                                          const EvidenceRequest& request);

// Completes `evidence`, which has what /proc shows, with the writers that only the kernel's leases and locks
// give away. `own` are the app's processes.
Result<StopEvidence> with_hidden_writers(StopEvidence evidence, const std::vector<Process>& processes,
                                         const std::vector<Process>& own, const EvidenceRequest& request);

}  // namespace rehome::runtime
