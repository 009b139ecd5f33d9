// Names one process for the whole of a boot, which a pid alone does not.
#pragma once

#include <compare>

#include "sdk/cpp/base/codec.h"

namespace rehome {

struct ProcessId {
  int64_t pid = 0;
  int64_t started = 0;  // Clock ticks since boot.
  auto operator<=>(const ProcessId&) const = default;
  REHOME_FIELDS(pid, started)
};

}  // namespace rehome
