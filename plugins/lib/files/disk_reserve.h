// Two ways of keeping disk space free, used by the roles and by the plugins that write bulk data.
//
// `moves.reserve` is the free space that belongs to the apps on a disk. rehome's bulk writes stay out of it.
//
// The rollback reserve is space that both boxes of a live move set aside, so that a rollback can run on a
// disk that has filled up since. It is a preallocated file on the file system of data_dir, and another on
// that of the instance.
#pragma once

#include "sdk/cpp/plugin/context.h"
#include "sdk/cpp/types/box.h"
#include "sdk/cpp/types/record.h"
#include "sdk/internal/box/disk.h"
#include "sdk/internal/os/files.h"

namespace rehome {

// Keeps a series of writes to one file system out of `moves.reserve`. A reserve of 0 allows everything. Not
// thread-safe.
class DiskReserve {
 public:
  DiskReserve() = default;
  DiskReserve(Path place, int64_t reserve) : place_(std::move(place)), reserve_(reserve) {}

  // Call this before each write. Waits with Code::forbidden if writing `bytes` more would leave less than the
  // reserve.
  Status admit(int64_t bytes);

 private:
  Path place_;
  int64_t reserve_ = 0;
  int64_t allowance_ = 0;  // How many bytes may be written before the free space is measured again.
};

// For work of a known size. Fails with Code::forbidden unless `bytes` fit on the disk of `place` without
// using the reserve.
Status require_room(const Path& place, int64_t bytes, int64_t reserve);

// Like `require_room`, for the target of the record's move, judged by the free space in that box's fleet
// entry. Requires a move in flight. It always passes once this box has begun to send, because only the target
// knows how much has arrived.
Status require_room_on_target(Call& call, const Record& record, int64_t bytes);

// Creates the reserve files unless they exist. Errors are ignored, because a move can go on without them.
void make_rollback_reserve(const BoxInfo& box, const Instance& instance);
// Frees half of what is left of the reserve. Use it while the app still runs, and so could take any space
// that is freed.
void halve_rollback_reserve(const BoxInfo& box, const Instance& instance);
// Durably deletes the reserve files. Idempotent.
Status release_rollback_reserve(const BoxInfo& box, const Instance& instance);

// Returns how many bytes this process can still write to the file system of `path`, which need not exist.
Result<int64_t> writable_bytes(const Path& path);
// The space that a rollback leaves free for its journals and for the app's start.
constexpr int64_t least_free_bytes = int64_t{256} << 10U;

}  // namespace rehome
