// The start gate, which decides whether a move may start and which boxes take part. Starts, dry runs, `move
// stage` and relocations all pass it.
//
// `gather_for_start` reads the inputs. The other functions do no I/O, so a test can build a StartEvidence by
// hand.
#pragma once

#include "core/protocol/api_types.h"
#include "core/protocol/evidence.h"
#include "core/protocol/fleet.h"
#include "core/protocol/move_lock.h"

namespace rehome {

// The request, and everything that the start gate decides from.
struct StartEvidence {
  const Config& config;  // The config of whoever starts the move. It must outlive this object.
  Record record;
  Mode mode = Mode::offline;
  Destination destination;
  Time now;
  Fleet fleet;                  // All boxes.
  std::vector<Slot> slots;      // The active slots of the move lock.
  std::string key_fingerprint;  // Of the key of whoever starts the move.
  Cordons cordons;
  // The size of the standby copy. Setting it makes this a relocation, in which the holder takes no part.
  std::optional<int64_t> copy_bytes;
  // The current size of the instance's directory, if it was measured on the holder. Otherwise the gate uses
  // the size in the holder's fleet entry.
  std::optional<int64_t> measured_bytes;
  // Why the store is not known to be safe between the holder and the target (see store_proof.h).
  std::optional<Refusal> store_objection;

  // Returns whether the holder's fleet entry shows the instance asleep.
  bool is_asleep() const;
};

// Reads the move lock, the fleet, the cordons, this box's key and the store proof. Writes nothing. It leaves
// `copy_bytes` and `measured_bytes` for the caller to set.
Refusable<StartEvidence> gather_for_start(Context& context, const Config& config, const Record& record,
                                          Mode mode, const Destination& destination);

// Returns the boxes that would take part, what would stay behind, and every blocker, the most basic first.
// The move may start if Plan::ok is set.
Plan plan_move(const StartEvidence& evidence);

// Returns the lane through which data would go to `target`, which must be in the fleet. It is the lane of the
// staged rounds if they went to the same box and data store, and otherwise a new one with a random id.
Lane lane_to(const StartEvidence& evidence, const BoxName& target);

// Returns the move that a start would write, still in state `none`. The plan must have a target, and the
// holder must be in the fleet.
Move planned_move(const StartEvidence& evidence, const Plan& plan, const MoveId& id,
                  const std::string& operator_name);

}  // namespace rehome
