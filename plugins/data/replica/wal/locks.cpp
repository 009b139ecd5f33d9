#include "plugins/data/replica/wal/locks.h"

#include <fcntl.h>

#include <thread>

namespace rehome::replica {
namespace {

struct flock flock_for(short type, LockRange range) {
  return {.l_type = type, .l_whence = SEEK_SET, .l_start = range.start, .l_len = range.length};
}

constexpr Duration checkpoint_timeout = 500ms;
constexpr std::chrono::microseconds between_tries{100};
// The slot that SQLite's readers try last.
constexpr size_t last_slot = 4;

}  // namespace

Held held_by_others(const File& file, LockRange range) {
  struct flock lock = flock_for(F_WRLCK, range);
  if (::fcntl(file.fd(), F_OFD_GETLK, &lock) != 0 || lock.l_type == F_WRLCK) return Held::exclusively;
  return lock.l_type == F_RDLCK ? Held::shared : Held::no;
}

std::optional<SharedLock> SharedLock::try_take(const File& file, LockRange range) {
  struct flock lock = flock_for(F_RDLCK, range);
  if (::fcntl(file.fd(), F_OFD_SETLK, &lock) != 0) return std::nullopt;
  return SharedLock(file.fd(), range);
}

SharedLock& SharedLock::operator=(SharedLock&& other) noexcept {
  release();
  fd_ = std::exchange(other.fd_, -1);
  range_ = other.range_;
  return *this;
}

void SharedLock::release() {
  struct flock lock = flock_for(F_UNLCK, range_);
  if (fd_ >= 0) ::fcntl(std::exchange(fd_, -1), F_OFD_SETLK, &lock);
}

Result<std::optional<CheckpointBlocker>> CheckpointBlocker::take(const DatabaseLocation& location) {
  std::optional<File> shm = TRY(location.open(shm_suffix));
  if (!shm) return std::nullopt;
  for (const Deadline deadline(checkpoint_timeout); !deadline.passed();) {
    if (std::optional<SharedLock> file = SharedLock::try_take(*shm, index_lock::backfill)) {
      std::optional<SharedLock> log = SharedLock::try_take(*shm, index_lock::reader(last_slot));
      if (log) return CheckpointBlocker(std::move(*shm), std::move(*file), std::move(*log));
    }
    std::this_thread::sleep_for(between_tries);
  }
  return std::nullopt;
}

}  // namespace rehome::replica
