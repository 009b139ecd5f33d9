// Which stubs a move shows, and which forbid it. These are pure functions.
#pragma once

#include "core/protocol/evidence.h"

namespace rehome {

// Appends each of `more` that `stubs` does not have yet.
void add_stubs(std::vector<Stub>& stubs, const std::vector<Stub>& more);

// Leaves out the stubs of items that the app does not have.
std::vector<Stub> stubs_for_app(const std::vector<FleetStub>& stubs, const AppName& app);
// Returns what the move's participants publish in their fleet entries.
std::vector<Stub> published_stubs(const Fleet& fleet, const AppName& app, const Move& move);
// Returns what the record and the reports show. Requires a move in flight.
std::vector<Stub> stubs_of_move(const Evidence& evidence);

// Returns a refusal for each stub, or box with stubs, under which the move would fail, hang or overwrite an
// item. Of `move`, it reads the mode, the boxes and `allow_upgrade`.
std::vector<Refusal> objections_to_stubs(const Fleet& fleet, const AppName& app, const Move& move);

// Whether the hook lands the timers, their next due time or the standby setting.
bool lands_schedule(std::string_view hook);
// Whether the stub lets a move go on without one of those.
bool skips_schedule(const Stub& stub);

}  // namespace rehome
