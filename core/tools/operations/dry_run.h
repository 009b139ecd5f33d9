// A dry run: the start gate, and then the checks of both boxes, which their agents run on request.
#pragma once

#include <set>

#include "core/protocol/start_gate.h"

namespace rehome {

// A box that gives no answer is a blocker, and is added to `unresponsive`. Boxes in that set are not asked.
Refusable<Plan> run_dry_run(Context& context, StartEvidence evidence, const std::string& operator_name,
                            std::set<BoxName>& unresponsive);

}  // namespace rehome
