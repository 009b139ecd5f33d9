// Tells the bulk data in a store from its control objects.
#pragma once

#include "sdk/internal/store/keys.h"

namespace rehome::keys {

// Returns whether the key is that of an object in a lane. Such an object is written once, and may be large.
inline bool is_in_lane(std::string_view key) {
  return key.starts_with(lanes) || key.starts_with(evicted_lanes);
}

}  // namespace rehome::keys
