// The gate of `start` and `stage`, as a pure function.
#pragma once

#include "core/moves/desk.h"
#include "core/moves/evidence.h"
#include "core/moves/move_lock.h"

namespace rehome {

struct StartEvidence {
  const Config& config;  // Of whoever starts the move.
  Record record;
  Mode mode = Mode::offline;
  Destination destination;
  Time now;
  Fleet fleet;
  std::vector<Slot> slots;  // Those that count.
  std::string key_fingerprint;
};

// Who would take part, what would stay behind, and every blocker, the most basic first.
Plan plan_move(const StartEvidence& evidence);

}  // namespace rehome
