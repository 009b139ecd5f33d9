// Keeps bulk writes out of `moves.reserve`, the free space that belongs to the apps on a disk.
#pragma once

#include "sdk/cpp/plugin/call.h"
#include "sdk/cpp/types/record.h"
#include "sdk/internal/os/files.h"

namespace rehome {

// For one thread's writes to one file system. A reserve of 0 admits everything.
class DiskReserve {
 public:
  DiskReserve() = default;
  DiskReserve(Path place, int64_t reserve) : place_(std::move(place)), reserve_(reserve) {}

  // Call it before each write. Waits with Code::forbidden if `bytes` more would leave less than the reserve.
  Status admit(int64_t bytes);

 private:
  Path place_;
  int64_t reserve_ = 0;
  int64_t allowance_ = 0;  // What may be written before the free space is measured again.
};

// For work whose size is known. Fails with Code::forbidden unless it fits on the disk of `place`.
Status require_room(const Path& place, int64_t bytes, int64_t reserve);

// The same for an instance of that size on the target of its move, by that box's fleet entry. It passes once
// this box has begun to send, since only the target knows how much has arrived.
Status require_room_on_target(Call& call, const Record& record, int64_t bytes);

}  // namespace rehome
