#include "plugins/data/replica/locks.h"

#include <fcntl.h>

namespace rehome::replica {
namespace {

struct flock request(short type, LockRange range) {
  return {.l_type = type, .l_whence = SEEK_SET, .l_start = range.start, .l_len = range.length};
}

}  // namespace

Held held_by_others(const File& file, LockRange range) {
  struct flock lock = request(F_WRLCK, range);
  if (::fcntl(file.fd(), F_OFD_GETLK, &lock) != 0 || lock.l_type == F_WRLCK) return Held::exclusively;
  return lock.l_type == F_RDLCK ? Held::shared : Held::no;
}

std::optional<SharedLock> SharedLock::try_take(const File& file, LockRange range) {
  struct flock lock = request(F_RDLCK, range);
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
  struct flock lock = request(F_UNLCK, range_);
  if (fd_ >= 0) ::fcntl(std::exchange(fd_, -1), F_OFD_SETLK, &lock);
}

}  // namespace rehome::replica
