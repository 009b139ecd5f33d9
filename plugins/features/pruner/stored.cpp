#include "plugins/features/pruner/leftovers.h"
#include "plugins/lib/transfer/evicted_copy.h"
#include "plugins/lib/transfer/standby_copy.h"
#include "sdk/internal/crypto/key.h"
#include "sdk/internal/store/keys.h"

namespace rehome::pruning {
namespace {

// A relocation writes its seal before its record, so a move's objects are kept for this long even if no
// record names them.
constexpr Duration starting_time = 2min;

// The objects below KIND/HOST/OPERATION/ in one store.
struct Folder {
  std::string store;
  std::string operation;
  Leftover leftover;
  std::vector<std::string> keys;
};

using Folders = std::map<HostName, std::vector<Folder>>;

Status add_folders(Call& call, const std::string& store, const char* prefix, LeftoverKind kind,
                   Folders& all) {
  const Time now = call.now();
  for (const ListedObject& object : TRY(call.call(hooks::store_list, {store, prefix})).objects) {
    const std::vector<std::string_view> parts = split(object.key, '/');
    if (parts.size() < 4) continue;
    const Result<HostName> host = HostName::parse(parts[1]);
    if (!host || host->str() != parts[1]) continue;
    const std::string place =
        text("{}:{}{}/{}/", store.empty() ? "store" : "data_store", prefix, *host, parts[2]);
    std::vector<Folder>& folders = all[*host];
    if (folders.empty() || folders.back().leftover.place != place)
      folders.push_back({store, std::string(parts[2]), {*host, kind, place, 0, Duration::max()}});
    Folder& folder = folders.back();
    folder.keys.push_back(object.key);
    folder.leftover.bytes += object.size;
    // A folder's age is that of its newest object. It is unknown if any object's age is.
    const auto age = object.modified ? std::optional(std::max(0ms, now - *object.modified)) : std::nullopt;
    folder.leftover.age_ms = std::min(folder.leftover.age_ms, age);
  }
  return {};
}

// For the segments of an evicted copy, and for its description in the control store.
Result<std::string> why_evicted_is_kept(Call& call, const std::string& lane, const Record& record,
                                        const PruneRequest& request) {
  const std::optional<int64_t> generation = generation_of_evicted_lane(lane, record.incarnation);
  if (!generation || record.wish == Wish::deleted)
    return reason_unless_discarded("it may be the only copy of a deleted instance", record.host, request);
  if (record.eviction && record.eviction->lane.id.str() == lane)
    return "it is the only copy of an evicted instance";
  if (*generation >= record.relocated_from.value_or(record.generation))
    return "the holder may be evicting it";
  return why_kept_for_holder(call, record);
}

Result<std::string> why_kept(Call& call, const Folder& folder, const HostRecord& host_record,
                             const std::vector<StandbyCopy>& copies, const PruneRequest& request) {
  if (!host_record.why_all_is_kept.empty()) return host_record.why_all_is_kept;
  const Record& record = *host_record.record;
  if (is_evicted_lane(folder.operation)) return why_evicted_is_kept(call, folder.operation, record, request);
  const std::optional<StandbyCopy> newest = newest_of(copies, record.incarnation);
  const bool is_newest = newest && newest->contents->lane.id.str() == folder.operation;
  // When an instance is deleted, a live holder parks the data and removes its standby copy. A copy that
  // remains may be all there is.
  if (record.wish == Wish::deleted)
    return reason_unless_discarded(is_newest ? "it may be the only copy of a deleted instance" : "",
                                   record.host, request);
  if (record.staging && record.staging->lane.id.str() == folder.operation) return "it is staged for a move";
  if (is_newest) return "it is the newest standby copy";
  if (is_standby_lane_of(folder.operation, record.generation))
    return "the holder may be making a standby copy of it";
  const bool may_be_starting =
      is_move_id(folder.operation) && (!record.last || record.last->id.str() != folder.operation);
  return may_be_starting && folder.leftover.age_ms < starting_time ? "its move may be starting" : "";
}

Status remove_folder(Call& call, const Key& key, const Folder& folder,
                     const std::vector<StandbyCopy>& copies) {
  for (const StandbyCopy& copy : copies) {
    if (!copy.contents || copy.contents->lane.id.str() != folder.operation) continue;
    StandbySlot slot = TRY(StandbySlot::read(call, key, copy.host, copy.box));
    if (encode(slot.copy()) != encode(copy))
      return waiting(Code::conflict, "the standby copy of {} has changed just now, so its box is not dead",
                     copy.host);
    TRY(slot.withdraw(call, key));
  }
  for (const std::string& each : folder.keys) TRY(call.call(hooks::store_remove, {folder.store, each}));
  return {};
}

}  // namespace

Result<std::vector<Leftover>> prune_stored(Call& call, const PruneRequest& request) {
  const Key key = TRY(load_box_key(call.box()));
  Folders by_host;
  TRY(add_folders(call, "", keys::moves, LeftoverKind::move, by_host));
  for (const char* prefix : {keys::lanes, keys::evicted_lanes}) {
    TRY(add_folders(call, "", prefix, LeftoverKind::lane, by_host));
    if (const std::string& own = call.box().data_store; !own.empty())
      TRY(add_folders(call, own, prefix, LeftoverKind::lane, by_host));
  }

  std::vector<Leftover> all;
  for (auto& [host, folders] : by_host) {
    if (request.only && host != request.only) continue;
    // Read the copies before the record. A copy that a relocation has chosen is then either the newest, or
    // protected by the move in the record.
    Result<std::vector<StandbyCopy>> copies = standby_copies(call, key, host);
    HostRecord host_record = TRY(read_host_record(call, host));
    if (failed_with(copies, Code::corrupt))
      host_record.why_all_is_kept = std::exchange(copies, {}).error().reason;
    TRY(copies);
    for (Folder& folder : folders) {
      set_fate(folder.leftover, TRY(why_kept(call, folder, host_record, *copies, request)), request);
      if (request.remove && folder.leftover.fate == LeftoverFate::due)
        note_removal(folder.leftover, remove_folder(call, key, folder, *copies));
      all.push_back(folder.leftover);
    }
  }
  return all;
}

}  // namespace rehome::pruning
