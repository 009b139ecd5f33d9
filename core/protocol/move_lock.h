// The move lock: slots that bound how many moves are in flight.
#pragma once

#include "core/protocol/refusal.h"
#include "sdk/cpp/plugin/context.h"
#include "sdk/cpp/types/names.h"

namespace rehome {

struct Slot {
  HostName host;
  MoveId move;
  std::string by;
  Time at;
  REHOME_FIELDS(host, move, by, at)
};

struct MoveLock {
  static constexpr int64_t format = 1;
  std::vector<Slot> slots;
  REHOME_FIELDS(slots)
};

// A slot counts for this long though the record knows nothing of its move, as its start may still be writing
// the record. Otherwise it counts only while the record shows its move in flight, and not stuck.
constexpr Duration slot_grace = 2min;

Result<std::vector<Slot>> read_active_slots(Context& context);
std::optional<Refusal> objection_to_slot(const std::vector<Slot>& active, const HostName& host,
                                         int64_t max_moves);
// Drops the slots that no longer count.
Refusable<void> take_slot(Context& context, const Slot& slot, int64_t max_moves);
// A slot that cannot be freed stops counting by itself, so trouble is only logged.
void free_slot(Context& context, const MoveId& move);

}  // namespace rehome
