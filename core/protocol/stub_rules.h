// How stubs affect a move: which ones the status shows, and which ones forbid the move. The gates and the
// agent use these functions, which are all pure.
//
// A stub is a hook that a box's config answers with a fixed outcome instead of calling a plugin. Each box
// publishes its stubs in its fleet entry and in its reports.
#pragma once

#include "core/protocol/evidence.h"

namespace rehome {

// Appends each of `more` that `stubs` does not have yet.
void add_stubs(std::vector<Stub>& stubs, const std::vector<Stub>& more);

// Returns a box's stubs, without those of YAML items that the app does not have.
std::vector<Stub> stubs_for_app(const std::vector<FleetStub>& stubs, const AppName& app);

// Returns the stubs for `app` in the fleet entries of the target and of the sources that are not lost.
std::vector<Stub> published_stubs(const Fleet& fleet, const AppName& app, const Move& move);

// Returns the stubs in the record and in the reports, each once. Requires a move in flight.
std::vector<Stub> stubs_of_move(const Evidence& evidence);

// Returns a refusal for each stub, or box with stubs, under which the move would fail, hang or overwrite an
// item. Of `move`, it reads only the mode, the boxes, `lost` and `allow_upgrade`.
std::vector<Refusal> objections_to_stubs(const Fleet& fleet, const AppName& app, const Move& move);

// Returns whether the hook lands the instance's timers, their next due time or its standby setting.
bool lands_schedule(std::string_view hook);

// Returns whether the stub answers such a hook with ok, so that a move goes on without what the hook lands.
bool skips_schedule(const Stub& stub);

}  // namespace rehome
