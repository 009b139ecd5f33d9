// Keeps bulk writes out of `moves.reserve`, the free space that belongs to the apps on a disk.
#pragma once

#include "sdk/cpp/plugin/call.h"
#include "sdk/cpp/types/box.h"
#include "sdk/cpp/types/record.h"
#include "sdk/internal/box/disk.h"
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

// Does nothing where the file exists. A move goes on without it, so nothing here fails.
void make_rollback_reserve(const BoxInfo& box, const Instance& instance);
// Frees half of what is left, for when an app that still runs may take whatever is freed.
void halve_rollback_reserve(const BoxInfo& box, const Instance& instance);
Status release_rollback_reserve(const BoxInfo& box, const Instance& instance);

// How many bytes this process may still write to the file system that `path` is or would be on.
Result<int64_t> writable_bytes(const Path& path);
// What a rollback leaves free, for its journals and for the app's start.
constexpr int64_t least_free_bytes = int64_t{256} << 10U;

}  // namespace rehome
