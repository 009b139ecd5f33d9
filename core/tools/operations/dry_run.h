// The dry run of a move (`--dry-run`), which finds what would block the move without starting it.
// StoreMoveApi::plan calls it.
#pragma once

#include <set>

#include "core/protocol/start_gate.h"

namespace rehome {

// Runs the start gate, and then asks the agents of the holder and of the target to run their checks (see
// core/protocol/dry_run_messages.h). Blocks until they have answered. Its only writes are those messages and
// the serial.
//
// What the checks find is in the plan's blockers, and is not a refusal. A box that does not answer is a
// blocker too, and is added to `unresponsive`. Boxes in that set get the same blocker without being asked
// again.
Refusable<Plan> run_dry_run(Context& context, StartEvidence evidence, const std::string& operator_name,
                            std::set<BoxName>& unresponsive);

}  // namespace rehome
