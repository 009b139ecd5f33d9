#include "sdk/model/lease.h"

#include "sdk/model/fleet.h"
#include "sdk/model/keys.h"
#include "sdk/model/lease_store.h"
#include "sdk/model/objects.h"

namespace rehome {

Result<Lease> LeaseSlot::checked(const std::optional<Lease>& stored) const {
  if (!stored) return Lease{host_, LeaseState::free, box_.name};
  if (stored->host != host_) return unreadable(keys::lease(host_, box_.name), "it belongs to another host");
  return *stored;
}

Result<Lease> LeaseSlot::read() const {
  return checked(TRY(get_object<Lease>(context_, {lease_store(box_), keys::lease(host_, box_.name)})));
}

Result<bool> LeaseSlot::is_live(const Lease& lease) const {
  if (lease.state != LeaseState::taken) return false;
  const std::optional<FleetEntry> owner = TRY(read_fleet_entry(context_, lease.box));
  return owner && owner->disk == lease.disk && !owner->is_silent(context_.now(), box_.silent_after);
}

Status LeaseSlot::change(const std::function<Result<Lease>(Lease)>& decide) const {
  return swap_object<Lease>(context_, {lease_store(box_), keys::lease(host_, box_.name)},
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

}  // namespace rehome
