#include "plugins/features/pruner/leftovers.h"

#include "sdk/internal/store/fleet_entries.h"
#include "sdk/internal/store/keys.h"
#include "sdk/internal/store/objects.h"

namespace rehome::pruning {

Result<HostRecord> read_host_record(Call& call, const HostName& host) {
  Result<std::optional<Record>> read = get_object<Record>(call, keys::record(host));
  if (failed_with(read, Code::corrupt) || (read && *read && (*read)->host != host))
    return HostRecord{std::nullopt, "its record is unreadable"};
  HostRecord host_record;
  host_record.record = TRY(std::move(read));
  // Records are never deleted, so the host belongs to another deployment, or the store has lost its record.
  if (!host_record.record) host_record.why_all_is_kept = "the store has no record of the host";
  if (host_record.record && host_record.record->move) host_record.why_all_is_kept = "a move is in flight";
  return host_record;
}

Result<std::string> why_kept_for_holder(Call& call, const Record& record) {
  const Result<std::optional<FleetEntry>> read = read_fleet_entry(call, record.holder);
  const std::optional<FleetEntry> holder = failed_with(read, Code::corrupt) ? std::nullopt : TRY(read);
  if (!holder || !holder->is_fresh(call.now(), call.box().silent_after))
    return "its holder is not heard from";
  const std::optional<ServedHost> served = holder->served_or_asleep(record);
  return served && served->problem.empty() ? "" : "it is not well on its holder";
}

std::string reason_unless_discarded(const std::string& reason, const HostName& host,
                                    const PruneRequest& request) {
  if (reason.empty() || request.discard == host) return "";
  return text("{}; --discard {} deletes it all the same", reason, host);
}

void set_fate(Leftover& leftover, const std::string& reason, const PruneRequest& request) {
  leftover.reason = reason.empty() && !leftover.age_ms ? "the store does not tell its age" : reason;
  if (!leftover.reason.empty()) {
    leftover.fate = LeftoverFate::kept;
  } else if (request.older_than && leftover.age_ms >= request.older_than) {
    leftover.fate = LeftoverFate::due;
  }
}

void note_removal(Leftover& leftover, const Status& removed) {
  leftover.fate = removed ? LeftoverFate::removed : LeftoverFate::failed;
  if (!removed) leftover.reason = removed.error().str();
}

}  // namespace rehome::pruning
