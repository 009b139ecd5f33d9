// Letting an instance run on this box, once its data has been verified.
#pragma once

#include "sdk/cpp/hooks/observers.h"
#include "sdk/cpp/plugin/context.h"

namespace rehome {

// Gives the data on this disk the record's generation. It comes before the fence is lifted.
Status write_marker(Context& context, const Record& record, const Instance& instance,
                    const std::vector<UsedDatabase>& awaited = {});
// Lifts the fence and releases the operation's hold, so that the agent starts the app.
Status unfence_and_release(Context& context, const Instance& instance, const std::string& operation);
// Points the host's requests at this box, and lets them flow.
Status route_here(Context& context, const MoveMoment& moment);

// Whether the last move ended with this box declared lost and yet the holder, so that its copy is the only
// one. The moment is then that move's.
std::optional<MoveMoment> last_move_if_lost_holder(const Record& record, const Instance& instance,
                                                   const BoxName& box);

}  // namespace rehome
