// Everything that the evictor deletes: an evicted instance's local data, and stored copies that are out of
// use.
#include <unistd.h>

#include <map>

#include "plugins/features/evictor/evictor.h"
#include "plugins/features/evictor/tree_checks.h"
#include "plugins/lib/role/parked_note.h"
#include "plugins/lib/transfer/sender.h"
#include "sdk/internal/box/instance_dir.h"
#include "sdk/internal/box/start_check.h"
#include "sdk/internal/store/fleet_entries.h"
#include "sdk/internal/store/keys.h"

namespace rehome::evicting {
namespace {

// A crash may have come between the read-back and this call, and so may any amount of time.
Status require_segments(Call& call, const std::string& store, const Seal& seal) {
  std::map<std::string, int64_t> sizes;
  for (const ListedObject& object :
       TRY(call.call(hooks::store_list, {store, keys::lane(seal.host, seal.lane.id)})).objects)
    sizes[object.key] = object.size;
  for (const Segment& segment : seal.objects()) {
    if (!segment.key.empty() && sizes[segment.key] != segment.size)
      return failure(Code::corrupt, "{} is missing from the store", segment.key);
  }
  return {};
}

// Nothing can open a file by its old path any more, so a write that this does not find cannot happen.
Status require_expendable(Call& call, const EvictedInstance& evicted, const Path& place) {
  const Key key = TRY(load_box_key(call.box()));
  const Lane& lane = evicted.eviction.lane;
  const std::string store = TRY(trusted_url(key, lane.store));
  const EvictedCopy copy = TRY(read_evicted_copy(call, key, store, evicted.record.host, lane.id));
  TRY(require_segments(call, store, copy.contents));
  TRY(require_unused(place));
  if (TRY(stamp_of_tree(call, place)) == copy.stamp) return {};
  return failure(Code::conflict, "it has changed since it was copied");
}

Status forget_lane(Call& call, Journal<Sender::Entries>& journal, const LaneId& lane) {
  return journal.exists() ? journal.remove_with(Disk(call.box().data_dir).lane_state(lane)) : Status();
}

// The copy's document goes first, so that no reader takes the rest for a whole copy.
Status delete_copy(Call& call, const std::string& store, const HostName& host, const LaneId& lane) {
  TRY(call.call(hooks::store_remove, evicted_description_address(host, lane)));
  TRY(call.call(hooks::store_remove, evicted_copy_address(store, host, lane)));
  for (const ListedObject& object :
       TRY(call.call(hooks::store_list, {store, keys::lane(host, lane)})).objects)
    TRY(call.call(hooks::store_remove, {store, object.key}));
  return {};
}

}  // namespace

Status vacate_directory(Call& call, const EvictedInstance& evicted) {
  const Path& dir = evicted.instance.dir;
  const Path place = vacated_place(call, evicted);
  std::optional<Path> leaving = dir;
  if (is_within(place, dir)) {
    TRY(claim_work_dir(dir));
    leaving = TRY(gather_entries_to_park(call, dir));
  }
  if (!leaving) return {};
  TRY(make_directories(place.parent_path()));
  return rename_durably(*leaving, place);
}

Status clear_vacated(Call& call, const EvictedInstance& evicted) {
  const LaneId& lane = evicted.eviction.lane.id;
  const Path place = vacated_place(call, evicted);
  const Path folder = place.parent_path();
  const Path doomed = text("{}{}", folder, half_removed_suffix);
  if (TRY(is_present(place))) {
    if (Status expendable = require_expendable(call, evicted, place); !expendable) {
      expendable.error().reason = text("its local data stays at {}, as {}", place, expendable.error().reason);
      return expendable;
    }
    // A restore may take `place` back at any moment. Both rename that same entry, so only one of them gets
    // it.
    TRY(rename_durably(place, doomed));
    TRY(call.fault_point("eviction.doomed"));
  }
  TRY(remove_durably(doomed));
  ::rmdir(folder.c_str());
  ::rmdir(folder.parent_path().c_str());
  auto journal =
      TRY(Journal<Sender::Entries>::open(call, evicted.record.host, lane.str(), hooks::eviction_store));
  return forget_lane(call, journal, lane);
}

Status drop_unused(Call& call, const PlacedInstance& placed) {
  const auto& [record, instance] = placed;
  const bool has_data = record.holder == call.box().name && record.wish != Wish::deleted &&
                        !record.eviction && matching_marker(instance, record.incarnation, record.generation);
  for (const HookInfo& hook :
       std::initializer_list<HookInfo>{hooks::eviction_store, hooks::eviction_restore}) {
    for (const std::string& name : TRY(Disk(call.box().data_dir).operations_of(record.host, hook.name))) {
      const LaneId lane = TRY(LaneId::parse(name));
      auto journal = TRY(Journal<Sender::Entries>::open(call, record.host, name, hook));
      const Path scratch = scratch_of(call, instance, name);
      TRY(remove_durably(scratch));
      // An earlier removal may have failed to sync. Without the journal, nothing would repeat it.
      if (TRY(is_present(scratch.parent_path()))) TRY(sync_directory(scratch.parent_path()));
      // Any other copy may be the only one of something, and is left to `rehome prune`.
      if (has_data && generation_of_evicted_lane(name, record.incarnation))
        TRY(delete_copy(call, journal->store, record.host, lane));
      TRY(forget_lane(call, journal, lane));
    }
  }
  return {};
}

}  // namespace rehome::evicting
