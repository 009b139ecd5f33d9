// Brings an evicted instance's directory back.
#include <unistd.h>

#include "plugins/features/evictor/evictor.h"
#include "plugins/lib/files/disk_reserve.h"
#include "plugins/lib/transfer/sealed_data.h"
#include "plugins/lib/transfer/sender.h"
#include "plugins/lib/transfer/unpack.h"
#include "sdk/internal/box/instance_dir.h"
#include "sdk/internal/box/stop_proof.h"
#include "sdk/internal/store/fleet_entries.h"

namespace rehome::evicting {
namespace {

// An eviction leaves its work directory on the instance's volume. Without this check, the data would be
// restored below an empty mount point, and be hidden once the volume is back.
Status require_volume(const Call& call, const Instance& instance, const Seal& seal) {
  if (instance.dir != seal.dir) return {};
  const std::optional<Marker> marker = TRY(load_document<Marker>(instance.marker_file));
  const Path work_dir = marker && marker->had_workshop ? instance.dir / work_dir_name
                                                       : Disk(call.box().data_dir).work_dir_for(instance.dir);
  if (TRY(is_present(work_dir))) return {};
  return failure(Code::forbidden, "the folder {} is missing, as when its volume is not mounted", work_dir);
}

// A tree that cannot be read counts as different, so the store's copy is used.
Result<bool> equals_copy(Call& call, const Seal& seal, const Path& tree, const Path& scratch) {
  std::string unchecked;
  const auto difference = difference_from(call, seal, tree, scratch / "own-hashes", unchecked);
  TRY(call.check_not_cancelled());
  TRY(remove_durably(scratch));
  return difference && !*difference;
}

Status clear_the_way(Call& call, const EvictedInstance& evicted) {
  const Instance& instance = evicted.instance;
  if (TRY(holds_anything(instance.dir))) TRY(require_stop(TRY(stop_evidence(call, instance, every_file))));
  const std::string label = text("{}-found", evicted.eviction.lane.id);
  TRY(Parking(call, Disk(call.box().data_dir), instance, label).park(instance.dir));
  return make_room_for(instance);
}

// After a crash, the data may still or already be on this disk.
Status put_data_in_place(Call& call, const EvictedInstance& evicted, const std::string& store,
                         const Seal& seal, const Path& scratch) {
  const Path& dir = evicted.instance.dir;
  TRY(finish_arriving(dir));
  if (TRY(equals_copy(call, seal, dir, scratch))) return sync_stopped(dir);
  // eviction.clear may take the vacated directory away meanwhile, so an error only means that it cannot be
  // used.
  const Path vacated = vacated_place(call, evicted);
  if (TRY(equals_copy(call, seal, vacated, scratch))) {
    TRY(clear_the_way(call, evicted));
    if (sync_stopped(vacated) && put_in_place(call, vacated, dir)) {
      ::rmdir(vacated.parent_path().c_str());
      return {};
    }
  }
  // The app is down until this is done, so it may use the disk's reserve.
  const int64_t bytes = seal.rounds.back().bytes;
  if (TRY(writable_bytes(scratch)) < bytes + least_free_bytes)
    return waiting(Code::forbidden, "the disk has no room for its {}", format_bytes(bytes));
  const Unpacked unpacked = TRY(unpack_copy(call, {seal.host, store, seal.rounds, seal.selection, scratch}));
  TRY(call.fault_point("eviction.unpacked"));
  TRY(clear_the_way(call, evicted));
  TRY(put_in_place(call, unpacked.assembled.tree, dir));
  return call.fault_point("eviction.placed");
}

}  // namespace

Status restore_directory(Call& call, const EvictedInstance& evicted) {
  const auto& [record, instance, eviction] = evicted;
  const Key key = TRY(load_box_key(call.box()));
  const Lane lane = TRY(locate_evicted_lane(call, key, call.box(), record.host, eviction.lane));
  const std::string store = TRY(trusted_url(key, lane.store));
  const Seal seal = TRY(read_evicted_copy(call, key, store, record.host, eviction.lane.id)).contents;
  if (seal.incarnation != record.incarnation)
    return failure(Code::corrupt, "the copy belongs to an earlier instance of that name");
  TRY(require_volume(call, instance, seal));
  TRY(make_room_for(instance));

  auto journal =
      TRY(Journal<Sender::Entries>::open(call, record.host, eviction.lane.id.str(), hooks::eviction_restore));
  journal->store = store;
  if (!journal.exists()) TRY(journal.save("begun"));
  const Path scratch = scratch_of(call, instance, eviction.lane.id.str());
  TRY(remove_durably(scratch));
  Status placed = put_data_in_place(call, evicted, store, seal, scratch);
  TRY(remove_durably(scratch));
  return placed;
}

}  // namespace rehome::evicting
