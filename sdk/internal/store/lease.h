// Leases: one for each host and box, in that box's lease store. A box takes its lease to run the instance.
// A move puts a tombstone in place of the source's, which nobody can take and which never expires.
#pragma once

#include "sdk/cpp/types/box.h"
#include "sdk/cpp/types/names.h"
#include "sdk/internal/store/objects.h"

namespace rehome {

// Its data store, unless that is a bucket: then the control store. Leases are swapped, and a bucket for bulk
// data need not have conditional writes. The URL decides and no probe does, so that a lease or a tombstone
// is never looked for in the wrong place because a provider has changed.
inline std::string lease_store(const BoxInfo& box) {
  return box.data_store.starts_with("s3://") ? "" : box.data_store;
}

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

// A lease as it was last read, over which one request can change it.
struct SeenLease {
  bool is_known = false;
  std::optional<StoredBytes> stored;
};

// This box's lease on a host. Each change can be repeated.
class LeaseSlot {
 public:
  // `read` fills `seen` in, and the next change tries that before it reads.
  LeaseSlot(Context& context, const BoxInfo& box, HostName host, SeenLease* seen = nullptr)
      : context_(context), box_(box), host_(std::move(host)), seen_(seen) {}

  ObjectAddress address() const;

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
  // The same, but it always writes, so that no write of that tombstone which timed out can land later.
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
