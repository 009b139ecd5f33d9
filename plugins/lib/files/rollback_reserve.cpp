#include "plugins/lib/files/rollback_reserve.h"

#include <fcntl.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <cerrno>
#include <set>

namespace rehome {
namespace {

constexpr int64_t largest_reserve = int64_t{64} << 20U;
constexpr int64_t smallest_reserve = int64_t{1} << 20U;
constexpr int64_t share_of_spare_space = 8;

std::set<Path> reserve_files(const BoxInfo& box, const Instance& instance) {
  const std::string name = text("reserve-{}", instance.host);
  return {box.data_dir / name, Disk(box.data_dir).workshop_for(instance.dir) / name};
}

Status preallocate(const BoxInfo& box, const Path& path) {
  if (TRY(is_present(path))) return {};
  const int64_t spare = TRY(writable_bytes(path)) - box.reserve_bytes;
  const int64_t size = std::clamp(spare / share_of_spare_space, smallest_reserve, largest_reserve);
  TRY(make_directories(path.parent_path()));
  const File file = TRY(File::open(path, O_WRONLY | O_CREAT | O_EXCL));
  return ::fallocate(file.fd(), 0, 0, size) == 0 ? Status() : os_error(errno, "cannot write", path.native());
}

Status halve(const Path& path) {
  const File file = TRY(File::open(path, O_WRONLY | O_NOFOLLOW));
  return file.resize(TRY(file.status()).st_size / 2);
}

}  // namespace

void make_rollback_reserve(const BoxInfo& box, const Instance& instance) {
  if (!make_room_for(instance)) return;
  for (const Path& path : reserve_files(box, instance)) static_cast<void>(preallocate(box, path));
}

void halve_rollback_reserve(const BoxInfo& box, const Instance& instance) {
  for (const Path& path : reserve_files(box, instance)) static_cast<void>(halve(path));
}

Status release_rollback_reserve(const BoxInfo& box, const Instance& instance) {
  for (const Path& path : reserve_files(box, instance)) TRY(remove_durably(path));
  return {};
}

Result<int64_t> writable_bytes(const Path& path) {
  struct statvfs found {};
  if (::statvfs(nearest_present(path).c_str(), &found) != 0)
    return os_error(errno, "cannot inspect", path.native());
  const fsblkcnt_t blocks = ::geteuid() == 0 ? std::max(found.f_bfree, found.f_bavail) : found.f_bavail;
  // A file system that states no size, as ramfs does, has no limit.
  if (found.f_blocks == 0 && blocks == 0) return std::numeric_limits<int64_t>::max() / 2;
  return static_cast<int64_t>(blocks * found.f_frsize);
}

}  // namespace rehome
