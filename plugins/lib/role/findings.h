// Turns the results of checks into the items, reasons and alerts of a role's report. All roles that take part
// in a move use these.
#pragma once

#include <functional>

#include "sdk/cpp/hooks/data.h"
#include "sdk/cpp/hooks/roles.h"
#include "sdk/cpp/plugin/context.h"
#include "sdk/cpp/types/report.h"
#include "sdk/internal/box/stop_proof.h"

namespace rehome {

// Runs `check`, which returns the item's detail, and converts the result to a manifest item. A `fail` error
// gives a failed item and any other error a waiting one. A success that relied on a stub gives a stubbed
// item. Only the error's reason goes into the item; its raw cause is logged.
//
// Stubs are detected by a counter in `context`, so checks that run concurrently each need a Call::branch.
Item check_item(Context& context, const HostName& host, const char* id,
                const std::function<Result<std::string>()>& check);

// Returns the first item that failed, or else the first that waits, or null if all pass.
const Item* first_unmet(const std::vector<Item>& items);
// Returns whether one of `findings.items` is unmet. If so, it sets the reason from that item, and the phase
// to Phase::failed, or to `busy` if the item only waits.
bool explain_unmet(Findings& findings, Phase busy);

// Returns whether the evidence proves that the app has stopped. If not, it sets the reason in `answer`, which
// must have findings. It always adds the stray-process alert, marked as ended if there is no stray.
bool explain_stop(const StopEvidence& evidence, const BoxName& box, RoleAnswer& answer);

// Returns `earlier` plus one clause for each new result of SQLite's integrity check. The text is for the
// status view, and is cut off at about 2,000 characters.
std::string with_findings(std::string earlier, const Verified& found);

// Returns whether all the damage that a database has `now` may be damage that it had `before`.
bool explains(const Damage& before, const Damage& now);

}  // namespace rehome
