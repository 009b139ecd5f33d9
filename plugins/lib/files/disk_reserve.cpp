#include "plugins/lib/files/disk_reserve.h"

#include <fcntl.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <set>

#include "sdk/cpp/hooks/roles.h"
#include "sdk/cpp/types/fleet.h"
#include "sdk/internal/box/disk.h"
#include "sdk/internal/store/fleet_entries.h"

namespace rehome {
namespace {

// Other programs write to the disk too, so the free space is measured again after this many bytes.
constexpr int64_t largest_allowance = int64_t{1} << 20U;

Result<int64_t> room_at(const Path& place, int64_t reserve) {
  struct statvfs found {};
  if (::statvfs(nearest_present(place).c_str(), &found) != 0)
    return os_error(errno, "cannot inspect", place.native());
  // Some FUSE file systems report no size at all.
  if (found.f_blocks == 0 && found.f_bavail == 0) return std::numeric_limits<int64_t>::max();
  return std::max<int64_t>(0, static_cast<int64_t>(found.f_bavail * found.f_frsize) - reserve);
}

constexpr int64_t largest_reserve = int64_t{64} << 20U;
constexpr int64_t smallest_reserve = int64_t{1} << 20U;
constexpr int64_t spare_space_divisor = 8;

std::set<Path> reserve_files(const BoxInfo& box, const Instance& instance) {
  const std::string name = text("reserve-{}", instance.host);
  return {box.data_dir / name, Disk(box.data_dir).work_dir_for(instance.dir) / name};
}

Status preallocate(const BoxInfo& box, const Path& path) {
  if (TRY(is_present(path))) return {};
  const int64_t spare = TRY(writable_bytes(path)) - box.reserve_bytes;
  const int64_t size = std::clamp(spare / spare_space_divisor, smallest_reserve, largest_reserve);
  TRY(make_directories(path.parent_path()));
  const File file = TRY(File::open(path, O_WRONLY | O_CREAT | O_EXCL));
  return ::fallocate(file.fd(), 0, 0, size) == 0 ? Status() : os_error(errno, "cannot write", path.native());
}

Status halve(const Path& path) {
  const File file = TRY(File::open(path, O_WRONLY | O_NOFOLLOW));
  return file.resize(TRY(file.status()).st_size / 2);
}

}  // namespace

Status DiskReserve::admit(int64_t bytes) {
  if (reserve_ == 0) return {};
  if (bytes > allowance_) {
    const int64_t room = TRY(room_at(place_, reserve_));
    if (bytes > room)
      return waiting(Code::forbidden,
                     "the disk of {} has no room beyond moves.reserve; free some space there", place_);
    allowance_ = std::clamp(largest_allowance, bytes, room);
  }
  allowance_ -= bytes;
  return {};
}

Status require_room(const Path& place, int64_t bytes, int64_t reserve) {
  if (reserve == 0 || bytes <= TRY(room_at(place, reserve))) return {};
  return failure(Code::forbidden,
                 "the disk of {} has no room beyond moves.reserve for {}; free some space there", place,
                 format_bytes(bytes));
}

Status require_room_on_target(Call& call, const Record& record, int64_t bytes) {
  const BoxName& target = record.move.value().target;
  const std::vector<std::string> begun =
      TRY(Disk(call.box().data_dir).operations_of(record.host, hooks::sealer.name));
  if (std::ranges::count(begun, record.move->lane.id.str()) > 0) return {};
  const std::optional<FleetEntry> entry = TRY(read_fleet_entry(call, target));
  const FleetApp* app = entry ? entry->app(record.app) : nullptr;
  if (app == nullptr || bytes <= app->free_bytes) return {};
  return failure(Code::forbidden, "box {} has no room beyond moves.reserve for {}; free some space there",
                 target, format_bytes(bytes));
}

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
