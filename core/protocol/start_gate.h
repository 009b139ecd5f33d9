// The gate of `start` and `stage`, as a pure function of what is gathered.
#pragma once

#include "core/protocol/fleet.h"
#include "core/protocol/evidence.h"
#include "core/protocol/move_lock.h"
#include "core/protocol/api_types.h"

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
  Cordons cordons;
  // For a relocation, in which the holder takes no part: the size of the standby copy.
  std::optional<int64_t> copy_bytes;
  // The size of the directory just now, if the gate runs on the holder or has asked it.
  std::optional<int64_t> measured_bytes;
  // Why the store is not known to be safe between the holder and the target.
  std::optional<Refusal> store_objection;
};

Refusable<StartEvidence> gather_for_start(Context& context, const Config& config, const Record& record,
                                          Mode mode, const Destination& destination);

// Who would take part, what would stay behind, and every blocker, the most basic first.
Plan plan_move(const StartEvidence& evidence);

// Rounds that were sent ahead are reused only if they lie where this move would put them.
Lane lane_to(const StartEvidence& evidence, const BoxName& target);
// The move that a start would write. The plan must have a target, and the holder must be in the fleet.
Move planned_move(const StartEvidence& evidence, const Plan& plan, const MoveId& id,
                  const std::string& operator_name);

}  // namespace rehome
