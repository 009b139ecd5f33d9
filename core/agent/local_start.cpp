#include "core/agent/local_start.h"

#include "core/host/wiring.h"
#include "core/protocol/locate.h"
#include "sdk/cpp/hooks/copies.h"
#include "sdk/internal/box/start_check.h"
#include "sdk/internal/os/system_info.h"
#include "sdk/internal/store/keys.h"

namespace rehome {
namespace {

// An instance of this generation has never been on another box.
constexpr int64_t first_generation = 1;

}  // namespace

Result<bool> has_move_journal(const Disk& disk, const HostName& host) {
  for (const std::string& name : TRY(list_directory(disk.journals() / host.str()))) {
    const std::string operation = name.substr(0, name.find('.'));
    if (!operation.empty() && !is_lane_id(operation)) return true;
  }
  return false;
}

Result<bool> keeps_standby(const Config& config, const Row& row) {
  return standby_interval_of(config, row) ||
         !TRY(Disk(config.box.data_dir).operations_of(row.host, hooks::standby_send.name)).empty();
}

Result<std::string> why_may_be_elsewhere(const Config& config, const Row& row, const Marker& marker) {
  if (!row.hold.empty() || TRY(has_move_journal(Disk(config.box.data_dir), row.host)))
    return "it is in a move";
  if (marker.had_standby.value_or(false) || TRY(keeps_standby(config, row)))
    return "it has had a standby copy, and may have been relocated";
  if (!marker.had_standby && marker.generation != first_generation)
    return "an earlier holder may have made a standby copy of it";
  return "";
}

bool is_meant_to_run(const Row& row, const Instance& instance) {
  const std::optional<Marker> marker = load_document<Marker>(instance.marker_file).value_or(std::nullopt);
  return marker && marker->incarnation == row.incarnation && !marker->checked_in_boot.empty();
}

Result<Marker> check_local_start(const Config& config, const Row& row, const Instance& instance) {
  if (!row.hold.empty()) return failure(Code::forbidden, "{} holds it", row.hold);
  const std::optional<Marker> found = TRY(load_document<Marker>(instance.marker_file));
  if (!found || found->checked_in_boot.empty()) return failure(Code::forbidden, "it was not meant to run");
  const Marker marker = TRY(matching_marker(instance, row.incarnation, found->generation));
  TRY(check_data_in_one_place(config, row));
  if (marker.checked_in_boot == TRY(boot_id())) return marker;
  const std::string doubt = TRY(why_may_be_elsewhere(config, row, marker));
  if (doubt.empty()) return marker;
  return failure(Code::forbidden, "{}; see `rehome instance force-start {}`", doubt, row.host);
}

Status update_marker_after_relocation(Task& task, const Record& record, const Instance& instance) {
  if (!record.relocated_from) return {};
  std::optional<Marker> marker = TRY(load_document<Marker>(instance.marker_file));
  if (!marker || marker->incarnation != record.incarnation || marker->generation < record.relocated_from ||
      marker->generation >= record.generation)
    return {};
  marker->generation = record.generation;
  TRY(save_marker(instance, *marker));
  return task.fault_point("core.marker");
}

Status note_standby_history(Task& task, const Row& row, const Instance& instance) {
  std::optional<Marker> marker = TRY(load_document<Marker>(instance.marker_file));
  if (!marker || marker->incarnation != row.incarnation || marker->had_standby.value_or(false)) return {};
  if (TRY(keeps_standby(task.wiring().config(), row))) {
    marker->had_standby = true;
  } else if (!marker->had_standby && marker->generation != first_generation) {
    // A box leaves its object under this prefix even after it has dropped its copy.
    const std::string copies = text("{}{}/", keys::standby_copies, row.host);
    marker->had_standby = !TRY(task.call(hooks::store_list, {"", copies})).objects.empty();
  } else {
    return {};
  }
  return save_marker(instance, *marker);
}

}  // namespace rehome
