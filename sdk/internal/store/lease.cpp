#include "sdk/internal/store/lease.h"

#include "sdk/cpp/types/fleet.h"
#include "sdk/internal/store/fleet_entries.h"
#include "sdk/internal/store/keys.h"
#include "sdk/internal/store/objects.h"

namespace rehome {

Result<Lease> LeaseSlot::checked(const std::optional<Lease>& stored) const {
  if (!stored) return Lease{host_, LeaseState::free, box_.name};
  if (stored->host != host_) return unreadable(keys::lease(host_, box_.name), "it belongs to another host");
  return *stored;
}

ObjectAddress LeaseSlot::address() const { return {lease_store(box_), keys::lease(host_, box_.name)}; }

Result<Lease> LeaseSlot::lease_in(const std::optional<StoredBytes>& stored) const {
  if (!stored) return checked(std::nullopt);
  return checked(TRY(from_document<Lease>(stored->bytes, address().key)));
}

Result<Lease> LeaseSlot::read() const {
  const std::optional<StoredBytes> stored = TRY(get_bytes(context_, address()));
  if (seen_ != nullptr) *seen_ = {true, stored};
  return lease_in(stored);
}

Result<bool> LeaseSlot::is_live(const Lease& lease) const {
  if (lease.state != LeaseState::taken) return false;
  const std::optional<FleetEntry> owner = TRY(read_fleet_entry(context_, lease.box));
  return owner && owner->disk == lease.disk && !owner->is_silent(context_.now(), box_.silent_after);
}

// Tries the change on a cached copy, and returns whether it was written. Only a successful write proves that
// the copy was current, so the caller treats every other result by reading the lease.
Result<bool> LeaseSlot::change_cached(const std::optional<StoredBytes>& stored, const Decide& decide) const {
  const Lease present = TRY(lease_in(stored));
  const Lease next = TRY(decide(present));
  return encode(next) != encode(present) && put_over(context_, address(), stored, to_document(next));
}

Status LeaseSlot::change(const Decide& decide) const {
  const SeenLease seen = seen_ != nullptr ? std::exchange(*seen_, {}) : SeenLease();
  if (seen.is_known && change_cached(seen.stored, decide).value_or(false)) return {};
  return swap_object<Lease>(context_, address(),
                            [&](const std::optional<Lease>& stored) -> Result<std::optional<Lease>> {
                              const Lease present = TRY(checked(stored));
                              Lease next = TRY(decide(present));
                              if (encode(next) == encode(present)) return std::nullopt;
                              return next;
                            });
}

Status LeaseSlot::take(const DiskId& disk) const {
  return change([&](const Lease& lease) -> Result<Lease> {
    if (lease.state == LeaseState::tombstone) {
      return waiting(Code::conflict, "a move's tombstone stands in place of the lease of {}", host_);
    }
    if (lease.disk != disk && TRY(is_live(lease))) {
      return waiting(Code::conflict, "box {} has a live lease on {}", lease.box, host_);
    }
    return Lease{host_, LeaseState::taken, box_.name, disk};
  });
}

Status LeaseSlot::give_up(const DiskId& disk) const {
  return change([&](const Lease& lease) -> Result<Lease> {
    return lease.state == LeaseState::taken && lease.disk == disk ? Lease{host_, LeaseState::free, box_.name}
                                                                  : lease;
  });
}

Status LeaseSlot::set_tombstone(const MoveId& move) const {
  return change([&](const Lease&) -> Result<Lease> {
    return Lease{host_, LeaseState::tombstone, box_.name, std::nullopt, move};
  });
}

Status LeaseSlot::lift_tombstone(const MoveId& move) const {
  return change([&](const Lease& lease) -> Result<Lease> {
    return lease.move == move ? Lease{host_, LeaseState::free, box_.name} : lease;
  });
}

Status LeaseSlot::rule_out_tombstone(const MoveId& move) const {
  return swap_object<Lease>(context_, address(), [&](const auto& stored) -> Result<std::optional<Lease>> {
    const Lease lease = TRY(checked(stored));
    return lease.move == move ? Lease{host_, LeaseState::free, box_.name} : lease;
  });
}

}  // namespace rehome
