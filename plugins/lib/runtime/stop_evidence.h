// The parts of runtime.stop_evidence that all runtimes share. A runtime finds the app's own processes, and
// these functions find any other process that could still write to the instance's data.
#pragma once

#include "plugins/lib/process/processes.h"
#include "sdk/cpp/hooks/runtime.h"

namespace rehome::runtime {

// Converts processes to the form in which hooks report them.
std::vector<FoundProcess> to_found_processes(const std::vector<Process>& processes);
bool is_among(const std::vector<Process>& processes, const Process& one);

// Returns those of `processes` that use the instance's data, except the app's `own` and the request's
// readers.
Result<std::vector<Process>> strays_among(std::vector<Process> processes, const std::vector<Process>& own,
                                          const EvidenceRequest& request);

// Takes `evidence` as gathered from /proc, and adds the writers that only the kernel's leases and locks
// reveal. It sets `blind_spot` if neither method could rule a writer out. `processes` are all of the box's,
// and `own` are the app's.
Result<StopEvidence> with_hidden_writers(StopEvidence evidence, const std::vector<Process>& processes,
                                         const std::vector<Process>& own, const EvidenceRequest& request);

}  // namespace rehome::runtime
