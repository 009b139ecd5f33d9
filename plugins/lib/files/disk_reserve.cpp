#include "plugins/lib/files/disk_reserve.h"

#include <sys/statvfs.h>

#include <algorithm>
#include <cerrno>

#include "sdk/cpp/hooks/roles.h"
#include "sdk/cpp/types/fleet.h"
#include "sdk/internal/box/disk.h"
#include "sdk/internal/store/fleet_entries.h"

namespace rehome {
namespace {

// Others write to the disk too, so one measurement is good for no more than this.
constexpr int64_t largest_allowance = int64_t{1} << 20U;

Result<int64_t> room_at(const Path& place, int64_t reserve) {
  struct statvfs found {};
  if (::statvfs(nearest_present(place).c_str(), &found) != 0)
    return os_error(errno, "cannot inspect", place.native());
  // Some FUSE file systems report no size at all.
  if (found.f_blocks == 0 && found.f_bavail == 0) return std::numeric_limits<int64_t>::max();
  return std::max<int64_t>(0, static_cast<int64_t>(found.f_bavail * found.f_frsize) - reserve);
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

}  // namespace rehome
