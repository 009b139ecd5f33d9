#include "core/tools/operations/store_loss.h"

#include <algorithm>

#include "core/agent/deployment.h"
#include "core/agent/local_start.h"
#include "core/agent/placement.h"
#include "core/host/wiring.h"
#include "core/protocol/locate.h"
#include "core/protocol/records.h"
#include "core/protocol/resolution.h"
#include "sdk/cpp/hooks/roles.h"
#include "sdk/cpp/hooks/runtime.h"
#include "sdk/cpp/hooks/settings.h"
#include "sdk/cpp/hooks/store.h"
#include "sdk/internal/box/start_check.h"
#include "sdk/internal/os/system_info.h"

namespace rehome {
namespace {

Result<bool> has_journal(const Disk& disk, const HostName& host, const RoleHook& role) {
  return !TRY(disk.operations_of(host, role.name)).empty();
}

// Returns the marker of this box's copy if the copy is complete and the app may run on it. Otherwise it
// fails, with a reason that is worded as a clause.
Result<Marker> marker_of_usable_copy(const Config& config, const Row& row, const Instance& instance) {
  const Disk disk(config.box.data_dir);
  const std::optional<Marker> marker = TRY(load_document<Marker>(instance.marker_file));
  if (!marker || is_placement_hold(row.hold))
    return failure(Code::forbidden, "its data has not arrived on this box, or has been parked");
  if (TRY(has_journal(disk, row.host, hooks::rollback)) && TRY(has_journal(disk, row.host, hooks::source)))
    return failure(Code::forbidden, "a rollback is changing this box's copy");
  TRY(check_data_in_one_place(config, row));
  return matching_marker(instance, row.incarnation, marker->generation);
}

// The marker of an evicted instance cites the copy, which is still there unless the data store was lost too.
Result<Marker> marker_to_rebuild_from(const Config& config, const Row& row, const Instance& instance) {
  std::optional<Marker> marker = TRY(load_document<Marker>(instance.marker_file));
  if (!marker || !marker->eviction || marker->incarnation != row.incarnation || is_placement_hold(row.hold))
    return marker_of_usable_copy(config, row, instance);
  marker->generation = marker->eviction->generation;
  return *marker;
}

std::string risk_of_forced_start(const Row& row) {
  const std::string promise = text("you vouch that no other box runs {}", row.host);
  if (row.hold.empty())
    return promise + ": if it has been relocated, what it writes here is parked when the store is back";
  return promise +
         ": its move goes on when the store is back, and if that has a seal, what is written on its source "
         "from now on does not move";
}

// Removes the journals, the fence and the hold that a move has left. Its record is gone, so nothing else ever
// will.
Status abandon_move(Task& task, const Disk& disk, const Row& row, const Instance& instance) {
  const Path journals = disk.journals() / row.host.str();
  for (const std::string& name : TRY(list_directory(journals))) {
    if (!is_lane_id(name)) TRY(remove_durably(journals / name));
  }
  if (TRY(task.call(hooks::runtime_status, {instance})).fenced)
    TRY(task.call(hooks::runtime_fence, {instance, false}));
  if (!row.hold.empty()) TRY(task.call(hooks::registry_release_hold, {row.host, row.hold}));
  return {};
}

Status restore_settings(Task& task, const Row& row, const Instance& instance) {
  const std::string rendered = TRY(read_if_present(instance.config_file)).value_or("");
  const Variables variables = TRY(parse_env_file(rendered, instance.config_file.native()));
  if (variables.empty()) return {};
  return task.call_if_wired(hooks::settings_change, {row.host, row.incarnation, variables});
}

// The record is written last, so a run that is cut short is completed by the next.
Refusable<void> write_record(Task& task, const Row& row, const Instance& instance, const Marker& marker) {
  const BoxInfo& box = task.wiring().config().box;
  const Disk disk(box.data_dir);
  const FileLock lock = TRY(locally(disk.lock_host(row.host)));
  TRY(restore_settings(task, row, instance));
  TRY(locally(abandon_move(task, disk, row, instance)));
  const Wish wish = marker.checked_in_boot.empty() && !marker.eviction ? Wish::stopped : Wish::running;
  Record record{row.host,          "default", row.app, row.incarnation, box.region, box.name,
                marker.generation, 0,         wish};
  record.eviction = marker.eviction;
  TRY(change_record(task, row.host,
                    [&](const std::optional<Record>& present) -> Refusable<std::optional<Record>> {
                      if (!present) return record;
                      if (present->holder == box.name && present->incarnation == row.incarnation)
                        return std::nullopt;
                      return refuse(RefusalCode::already_exists, "box {} has claimed {} just now",
                                    present->holder, row.host);
                    }));
  return {};
}

Refusable<RebuiltRecord> rebuild_record(Task& task, const Row& row, bool is_claimed, bool is_confirmed) {
  const Config& config = task.wiring().config();
  const Instance instance = locate_instance(config, row.host, row.app, row);
  const Result<Marker> marker = marker_to_rebuild_from(config, row, instance);
  RebuiltRecord line{row.host, marker ? marker->generation : 0};
  const auto with = [&](RebuildResult result, const std::string& reason) {
    return RebuiltRecord{line.host, line.generation, result, reason};
  };
  // The new store may not exist before the confirmed run.
  const Result<std::optional<Record>> read = read_record(task, row.host);
  if (is_confirmed) TRY(read);
  if (read && *read)
    return with(RebuildResult::present,
                text("the record has generation {} on box {}", (*read)->generation, (*read)->holder));
  if (!marker) return with(RebuildResult::unusable, marker.error().reason);
  const std::string doubt = marker->eviction ? "it is evicted, and may have been given to another box"
                                             : TRY(locally(why_may_be_elsewhere(config, row, *marker)));
  if (!doubt.empty() && !is_claimed) return with(RebuildResult::doubtful, doubt);
  if (!is_confirmed) return line;
  TRY(write_record(task, row, instance, *marker));
  return with(RebuildResult::written, "");
}

}  // namespace

Refusable<void> force_start(Task& task, const HostName& host, bool is_confirmed) {
  const Config& config = task.wiring().config();
  const Disk disk(config.box.data_dir);
  Task brief(task, config.moves.deadlines.outage);
  if (read_record(brief, host)) {
    return refuse(RefusalCode::wrong_state,
                  "the store answers, so `rehome instance start {}` applies; if it has lost the record, see "
                  "`rehome instance rebuild-records`",
                  host);
  }
  const FileLock lock = TRY(locally(disk.lock_host(host)));
  const std::optional<Row> row = TRY(locally(task.call(hooks::registry_row, {host}))).row;
  if (!row) return refuse(RefusalCode::wrong_box, "this box does not have {}", host);
  const Instance instance = locate_instance(config, host, row->app, row);
  const Result<Marker> marker = marker_of_usable_copy(config, *row, instance);
  if (!marker)
    return refuse(RefusalCode::may_not_start, "{} cannot start here: {}", host, marker.error().reason);
  if (TRY(locally(has_journal(disk, host, hooks::rollback))))
    return refuse(RefusalCode::may_not_start, "{} cannot start here: its writes are being rolled back", host);
  if (!is_confirmed) return refuse_unconfirmed(risk_of_forced_start(*row));

  // Leave a move's hold on the row, so that the move can stop the app again and continue when the store is
  // back.
  TRY(locally(note_start_check(task, instance, *marker, TRY(locally(boot_id())))));
  if (TRY(locally(task.call(hooks::runtime_status, {instance}))).fenced)
    TRY(locally(task.call(hooks::runtime_fence, {instance, false})));
  TRY(locally(start_app(task, TRY(locally(with_last_program(task, instance))))));
  return {};
}

Refusable<std::vector<RebuiltRecord>> rebuild_records(Task& task, const std::vector<HostName>& claimed,
                                                      bool is_confirmed) {
  const BoxInfo& box = task.wiring().config().box;
  const std::vector<Row> rows = TRY(locally(task.call(hooks::registry_rows, {}))).rows;
  for (const HostName& host : claimed) {
    if (std::ranges::count(rows, host, &Row::host) == 0)
      return refuse(RefusalCode::wrong_box, "this box does not have {}", host);
  }
  std::optional<FileLock> agent_lock;
  if (is_confirmed && !rows.empty()) {
    Result<FileLock> taken = FileLock::try_take(Disk(box.data_dir).agent_lock());
    if (failed_with(taken, Code::conflict))
      return refuse(RefusalCode::box_in_use, "stop this box's agent first; its apps go on running");
    agent_lock.emplace(TRY(locally(std::move(taken))));
  }
  if (is_confirmed) TRY(create_stores(task, task.wiring().config(), LostStores::replace));
  std::vector<RebuiltRecord> lines;
  lines.reserve(rows.size());
  for (const Row& row : rows)
    lines.push_back(TRY(rebuild_record(task, row, std::ranges::count(claimed, row.host) > 0, is_confirmed)));
  return lines;
}

}  // namespace rehome
