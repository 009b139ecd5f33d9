// The serial: the one object that agents watch, instead of polling all records and reports.
#pragma once

#include "sdk/internal/store/keys.h"
#include "sdk/internal/store/objects.h"

namespace rehome {

// The content of the serial. Agents look only at the object's version.
struct Serial {
  static constexpr int64_t format = 1;
  Time at;
  REHOME_FIELDS(at)
};

// Rewrites the serial. An error is only logged, because agents also poll slowly, so a missed bump only delays
// them.
inline void bump_serial(Context& context) {
  const Status bumped = put_object(context, keys::control(keys::serial), Serial{context.now()});
  if (!bumped)
    context.log(Level::warning, text("other boxes may be slow to notice a change: {}", bumped.error()));
}

}  // namespace rehome
