// Computes the status view that `rehome move status` and the console show. Both functions are pure.
#pragma once

#include "core/protocol/api_types.h"
#include "core/protocol/evidence.h"
#include "core/protocol/transitions.h"

namespace rehome {

// Returns the status of the instance, whether or not it is moving. It takes `next` and `waiting` from the
// gates. It leaves `progress` empty, since that is a separate object in the store, which the caller reads for
// the box that `busy_box` names.
View view_of(const Evidence& evidence);

// Returns the box that is sending or applying data for the move or the staging, and whose progress is
// therefore worth showing. Returns nothing in the states that have no such work.
std::optional<BoxName> busy_box(const Evidence& evidence);

}  // namespace rehome
