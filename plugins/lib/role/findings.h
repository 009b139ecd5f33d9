// Turning checks into lines of the manifest.
#pragma once

#include <functional>

#include "sdk/cpp/hooks/data.h"
#include "sdk/cpp/hooks/roles.h"
#include "sdk/cpp/plugin/context.h"
#include "sdk/cpp/types/report.h"
#include "sdk/internal/box/stop_proof.h"

namespace rehome {

// Runs `check`, which gives the item's detail. The raw error behind a reason goes to the log.
Item check_item(Context& context, const HostName& host, const char* id,
                const std::function<Result<std::string>()>& check);

// The first item that failed, or else the first that waits; null when all pass.
const Item* first_unmet(const std::vector<Item>& items);
// Sets the phase to failed or `busy`, and the reason, from the unmet item. Says whether there is one.
bool explain_unmet(Findings& findings, Phase busy);

// Says whether the evidence proves the stop. Otherwise it gives `answer` its reason, and a page for a stray.
bool explain_stop(const StopEvidence& evidence, const BoxName& box, RoleAnswer& answer);

// `earlier` with a clause for each finding that it lacks, for the status view. The length is bounded.
std::string with_findings(std::string earlier, const Verified& found);

// Whether all of the damage that a database has `now` may be what it had `before`.
bool explains(const Damage& before, const Damage& now);

}  // namespace rehome
