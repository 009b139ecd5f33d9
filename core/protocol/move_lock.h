// The move lock, which limits the moves in flight to `moves.max_moves`, and those of sleeping instances to
// `moves.max_sleeping_moves`. It is one object in the control store, with a slot for each move. A start takes
// a slot before it writes the record, and whoever ends the move frees it.
//
// A process can die between those writes, so a slot counts only while it is active. It is active while the
// record shows its move in flight and not stuck, and during `slot_grace`.
#pragma once

#include "core/config/config.h"
#include "core/protocol/refusal.h"
#include "sdk/cpp/plugin/context.h"
#include "sdk/cpp/types/names.h"

namespace rehome {

// One move's claim on the lock.
struct Slot {
  HostName host;
  MoveId move;
  std::string by;       // The operator who started the move.
  Time at;              // When the slot was taken.
  bool asleep = false;  // The instance slept at that time.
  REHOME_FIELDS(host, move, by, at, asleep)
};

// The stored object. It can hold slots that are no longer active.
struct MoveLock {
  static constexpr int64_t format = 1;
  std::vector<Slot> slots;
  REHOME_FIELDS(slots)
};

// How long a slot is active if the record does not mention its move, since the start may still be writing the
// record.
constexpr Duration slot_grace = 2min;

// Reads the lock and the record of each slot, and returns the active slots.
Result<std::vector<Slot>> read_active_slots(Context& context);

// Returns why a move cannot have the slot `wanted`: all of its kind are taken, or its host already has one.
// Pure.
std::optional<Refusal> objection_to_slot(const std::vector<Slot>& active, const Slot& wanted,
                                         const MoveSettings& limits);

// Adds `slot` by compare-and-swap, and drops the inactive slots in the same write. Refuses as
// `objection_to_slot` does. Succeeds without a write if the move already has an active slot.
Refusable<void> take_slot(Context& context, const Slot& slot, const MoveSettings& limits);

// Removes the move's slot, if it has one. An error is only logged, because the slot becomes inactive anyway.
void free_slot(Context& context, const MoveId& move);

}  // namespace rehome
