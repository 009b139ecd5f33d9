// Leases. A box takes its lease on an instance before it starts the app. There is one lease for each host and
// box, in that box's lease store. A move replaces the source's lease with a tombstone, which cannot be taken
// and never expires, so the source cannot start the app again until the move lifts it.
#pragma once

#include "sdk/cpp/types/box.h"
#include "sdk/cpp/types/names.h"
#include "sdk/internal/store/objects.h"

namespace rehome {

// Returns the URL of the store that holds a box's leases. That is its data store, unless that is a bucket:
// leases need conditional writes, which a bucket for bulk data may lack, so they then go to the control
// store. The choice depends only on the URL, and not on a probe, so that a change at the provider can never
// make rehome look for a lease or a tombstone in the wrong place.
inline std::string lease_store(const BoxInfo& box) {
  return box.data_store.starts_with("s3://") ? "" : box.data_store;
}

REHOME_ENUM(LeaseState, free, taken, tombstone)

struct Lease {
  static constexpr int64_t format = 1;
  HostName host;
  LeaseState state = LeaseState::free;
  BoxName box;
  std::optional<DiskId> disk;  // If it is taken: the disk id of the box that took it.
  std::optional<MoveId> move;  // If it is a tombstone: the move that set it.
  REHOME_FIELDS(host, state, box, disk, move)
};

// A cached copy of a lease. With it, the next change takes one request to the store instead of two.
struct SeenLease {
  bool is_known = false;              // False if nothing is cached.
  std::optional<StoredBytes> stored;  // Unset if the lease was absent.
};

// Reads and changes this box's lease on one host. Each change is a compare-and-swap, is idempotent, and is
// durable when it returns ok.
class LeaseSlot {
 public:
  // `context`, `box` and `seen` must outlive the slot. If `seen` is given, read() fills it in and the next
  // change uses it up; the slot is then not thread-safe.
  LeaseSlot(Context& context, const BoxInfo& box, HostName host, SeenLease* seen = nullptr)
      : context_(context), box_(box), host_(std::move(host)), seen_(seen) {}

  ObjectAddress address() const;

  // An absent lease reads as free.
  Result<Lease> read() const;
  // Returns whether the lease is taken by a disk whose box is not silent. The box's heartbeat thus keeps its
  // leases alive, and they never need renewing.
  Result<bool> is_live(const Lease& lease) const;

  // Waits with Code::conflict if there is a tombstone, or another disk has a live lease.
  Status take(const DiskId& disk) const;
  // Frees the lease if this disk has it.
  Status give_up(const DiskId& disk) const;
  // Replaces whatever is there with this move's tombstone.
  Status set_tombstone(const MoveId& move) const;
  // Frees the lease if it is this move's tombstone. Another move's is left in place.
  Status lift_tombstone(const MoveId& move) const;
  // Like lift_tombstone(), but always writes. That changes the object's version, so an earlier
  // set_tombstone() that timed out can no longer land.
  Status rule_out_tombstone(const MoveId& move) const;

 private:
  using Decide = std::function<Result<Lease>(Lease)>;
  Status change(const Decide& decide) const;
  Result<bool> change_cached(const std::optional<StoredBytes>& stored, const Decide& decide) const;
  Result<Lease> lease_in(const std::optional<StoredBytes>& stored) const;
  Result<Lease> checked(const std::optional<Lease>& stored) const;

  Context& context_;
  const BoxInfo& box_;
  HostName host_;
  SeenLease* seen_;
};

}  // namespace rehome
