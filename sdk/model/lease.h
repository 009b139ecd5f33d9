// Leases: one for each host and box, in that box's lease store. A box takes its lease to run the instance.
// A move puts a tombstone in place of the source's, which nobody can take and which never expires.
#pragma once

#include "sdk/model/box.h"
#include "sdk/model/context.h"
#include "sdk/model/names.h"

namespace rehome {

REHOME_ENUM(LeaseState, free, taken, tombstone)

struct Lease {
  static constexpr int64_t format = 1;
  HostName host;
  LeaseState state = LeaseState::free;
  BoxName box;
  std::optional<DiskId> disk;  // Of the box that has taken it.
  std::optional<MoveId> move;  // Whose tombstone it is.
  REHOME_FIELDS(host, state, box, disk, move)
};

// This box's lease on a host. Each change can be repeated.
class LeaseSlot {
 public:
  LeaseSlot(Context& context, const BoxInfo& box, HostName host)
      : context_(context), box_(box), host_(std::move(host)) {}

  // An absent lease reads as free.
  Result<Lease> read() const;
  // Whether its owner is not silent, so that nothing needs renewing.
  Result<bool> is_live(const Lease& lease) const;

  // Waits with Code::conflict on a tombstone, or on another disk's live lease.
  Status take(const DiskId& disk) const;
  Status give_up(const DiskId& disk) const;
  Status set_tombstone(const MoveId& move) const;
  // Leaves any other move's.
  Status lift_tombstone(const MoveId& move) const;

 private:
  Status change(const std::function<Result<Lease>(Lease)>& decide) const;
  Result<Lease> checked(const std::optional<Lease>& stored) const;

  Context& context_;
  const BoxInfo& box_;
  HostName host_;
};

}  // namespace rehome
