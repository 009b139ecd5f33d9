#include "core/protocol/move_lock.h"

#include <algorithm>

#include "core/protocol/records.h"
#include "sdk/internal/store/keys.h"
#include "sdk/internal/store/objects.h"

namespace rehome {
namespace {

Result<bool> is_slot_active(Context& context, const Slot& slot) {
  Result<std::optional<Record>> read = read_record(context, slot.host);
  // A corrupt record is treated as absent, so that it cannot block the moves of other instances for good.
  const std::optional<Record> record = failed_with(read, Code::corrupt) ? std::nullopt : TRY(std::move(read));
  if (record && record->move && record->move->id == slot.move) return !record->move->stuck;
  if (record && record->last && record->last->id == slot.move) return false;
  return context.now() - slot.at < slot_grace;
}

Result<std::vector<Slot>> active_slots(Context& context, const std::optional<MoveLock>& lock) {
  std::vector<Slot> active;
  for (const Slot& slot : lock.value_or(MoveLock{}).slots) {
    if (TRY(is_slot_active(context, slot))) active.push_back(slot);
  }
  return active;
}

}  // namespace

Result<std::vector<Slot>> read_active_slots(Context& context) {
  const std::optional<MoveLock> lock = TRY(get_object<MoveLock>(context, keys::control(keys::move_lock)));
  return active_slots(context, lock);
}

std::optional<Refusal> objection_to_slot(const std::vector<Slot>& active, const Slot& wanted,
                                         const MoveSettings& limits) {
  const HostName& host = wanted.host;
  std::vector<std::string> holders;
  for (const Slot& slot : active) {
    if (slot.asleep == wanted.asleep)
      holders.push_back(text("{} ({}, by {})", slot.host, slot.move, slot.by));
  }
  if (std::ssize(holders) >= (wanted.asleep ? limits.max_sleeping_moves : limits.max_moves)) {
    return refusal(RefusalCode::too_many_moves,
                   "no move slot is free, as the lock is held for {}; finish a move first, or raise moves.{}",
                   join(holders), wanted.asleep ? "max_sleeping_moves" : "max_moves");
  }
  for (const Slot& slot : active) {
    if (slot.host == host) {
      return refusal(RefusalCode::move_in_flight,
                     "{} has begun to start move {} of {}; see `rehome move status {}`", slot.by, slot.move,
                     host, host);
    }
  }
  return std::nullopt;
}

Refusable<void> take_slot(Context& context, const Slot& slot, const MoveSettings& limits) {
  std::optional<Refusal> refused;
  const auto add_slot = [&](const std::optional<MoveLock>& lock) -> Result<std::optional<MoveLock>> {
    std::vector<Slot> slots = TRY(active_slots(context, lock));
    const auto is_this_one = [&](const Slot& each) { return each.move == slot.move; };
    if (std::any_of(slots.begin(), slots.end(), is_this_one)) return std::nullopt;
    refused = objection_to_slot(slots, slot, limits);
    if (refused) return std::nullopt;
    slots.push_back(slot);
    return MoveLock{slots};
  };
  TRY(swap_object<MoveLock>(context, keys::control(keys::move_lock), add_slot));
  if (refused) return tl::unexpected(*refused);
  return {};
}

void free_slot(Context& context, const MoveId& move) {
  const auto drop_slot = [&](std::optional<MoveLock> lock) -> Result<std::optional<MoveLock>> {
    if (!lock || std::erase_if(lock->slots, [&](const Slot& slot) { return slot.move == move; }) == 0) {
      return std::nullopt;
    }
    return lock;
  };
  if (const Status freed = swap_object<MoveLock>(context, keys::control(keys::move_lock), drop_slot);
      !freed) {
    context.log(Level::warning, text("the slot of {} stays taken for up to {}: {}", move,
                                     format_duration(slot_grace), freed.error()));
  }
}

}  // namespace rehome
