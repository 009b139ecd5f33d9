// The landing role: the target's part in a move. What it does in each state:
//
//   no move             Applies the rounds that `move stage` has sent.
//   until the flip      Creates the row, held and fenced, and runs the checks before the stop. While a live
//                       move prepares, it also applies rounds and tries the items against a forecast.
//   landing, landed     Checks every item against the seal, which puts the data in place.
//   probing             Starts the app under the move's hold, and watches its health. Live moves only.
//   open, finishing     Releases the hold, routes requests here, and removes the staged data.
//   reverting           Parks what it has landed, and deletes its row.
//
// In `rolling_back` the agent calls the rollback role instead.
#pragma once

#include "sdk/cpp/hooks/roles.h"
#include "sdk/cpp/plugin/context.h"

namespace rehome::landing {

// Provides the hook `landing`. The plugin's state must be a LandingState.
Result<RoleAnswer> run_pass(Call& call, const RoleRequest& request);

// One pass in the state `probing`. It proposes `open` once the app has stayed healthy for its soak. An app
// that is unhealthy fails the pass, which leads to a rollback.
Result<RoleAnswer> probe(Call& call, const RoleRequest& request);

// Calls the hook before_open, if it is wired. Its failure is only logged if the source is lost, since there
// is then no way back.
Status call_before_open(Call& call, const Record& record, const Instance& instance);

// Calls the hook before_start, if it is wired. That hook may correct paths that still name `source_dir`, so
// they are checked here afterwards, and not by the item env-pin.
Status call_before_start(Call& call, const Record& record, const Instance& instance, const Path& source_dir);

}  // namespace rehome::landing
