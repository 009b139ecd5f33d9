// The start check: that the data on this disk is the placement that a record means.
#pragma once

#include "sdk/internal/box/disk.h"

namespace rehome {

// Fails with Code::forbidden, in a clause about "its" data, unless the marker matches and the directory is
// there.
Result<Marker> matching_marker(const Instance& instance, const Incarnation& incarnation, int64_t generation);
Status save_marker(const Instance& instance, Marker marker);
// `matching_marker`, as the reason why the data on `box` may not be moved.
Status check_is_fit_to_move(const Instance& instance, const BoxName& box, const Incarnation& incarnation,
                            int64_t generation);

}  // namespace rehome
