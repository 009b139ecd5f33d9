// When a file's change time can be trusted to show the next change.
#pragma once

#include "sdk/cpp/base/time.h"

namespace rehome {

// Whether a write at `now` or later would give the file another change time.
inline bool has_settled(const timespec& changed, Time now) {
  // The kernel's clock ticks at least every 10 ms. A time with no fraction hints at a coarser file system.
  return Time::of(changed) + (changed.tv_nsec == 0 ? 2050ms : 50ms) < now;
}

}  // namespace rehome
