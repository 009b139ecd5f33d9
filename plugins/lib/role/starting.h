// The steps by which a role lets an instance run on this box, once its data has been verified: write the
// marker, lift the fence and the hold, and route requests here. Each step can be repeated.
#pragma once

#include "sdk/cpp/hooks/observers.h"
#include "sdk/cpp/plugin/context.h"

namespace rehome {

// Durably marks the data on this disk with the record's incarnation and generation, so that it passes the
// start check. Call it before the fence is lifted. It does nothing if the marker has those values already.
// `awaited` becomes Marker::awaited_databases.
Status write_marker(Context& context, const Record& record, const Instance& instance,
                    const std::vector<UsedDatabase>& awaited = {});
// Lifts the fence and releases the hold that `operation` has on the row, so that the agent starts the app.
Status unfence_and_release(Context& context, const Instance& instance, const std::string& operation);
// Points the host's route at this box and resumes it. Route hooks that are not wired are skipped.
Status route_here(Context& context, const MoveMoment& moment);

// Describes the last move, if it ended with `box` declared lost and yet the holder. That box then has the
// only copy, and must serve it when it returns. Returns nothing otherwise, or if the instance has been
// deleted or is now moving to `box`.
std::optional<MoveMoment> last_move_if_lost_holder(const Record& record, const Instance& instance,
                                                   const BoxName& box);

}  // namespace rehome
