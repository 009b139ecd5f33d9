// Makes an evicted instance's copy, and proves that it brings the directory back.
#include "plugins/features/evictor/evictor.h"
#include "plugins/features/evictor/tree_checks.h"
#include "plugins/lib/files/disk_reserve.h"
#include "plugins/lib/transfer/sealed_data.h"
#include "plugins/lib/transfer/sender.h"
#include "plugins/lib/transfer/unpack.h"
#include "sdk/cpp/base/encoding.h"
#include "sdk/internal/box/instance_dir.h"
#include "sdk/internal/box/stop_proof.h"
#include "sdk/internal/store/fleet_entries.h"
#include "sdk/internal/store/keys.h"

namespace rehome::evicting {
namespace {

// Another box may take an evicted instance over without the checks that a move makes on its source.
Status require_no_outside_database(Call& call, const Instance& instance) {
  if (!call.is_wired(hooks::runtime_outside_databases)) return {};
  const std::vector<Path> outside = TRY(call.call(hooks::runtime_outside_databases, {instance})).paths;
  if (outside.empty()) return {};
  return failure(
      Code::forbidden,
      "the app uses the database {}, outside its directory; move it in, or list it under the app's "
      "`outside`",
      escape_controls(join(outside)));
}

// This writes to the databases, so the lock must keep the app from starting.
Status prepare_databases(Call& call, const Instance& instance) {
  const Survey survey = TRY(call.call(hooks::archive_survey, {instance.dir, instance.app.selection}));
  const Result<FileLock> lock = Disk(call.box().data_dir).try_lock_host(instance.host);
  if (failed_with(lock, Code::conflict))
    return waiting(Code::cancelled, "the work was interrupted, and will be taken up again");
  if (!lock) return Failure(lock.error());
  TRY(require_stop(TRY(stop_evidence(call, instance, survey.databases))));
  if (is_unrenamable_dir(instance.dir)) TRY(claim_work_dir(instance.dir));
  TRY(call.call(hooks::replica_checkpoint, {databases_in(instance.dir, survey.databases)}));
  return {};
}

// Evictions are needed most on a disk that has run into its reserve. So the read-back may use that, as long
// as it leaves as much free as it takes.
int64_t reserve_for_read_back(const Call& call, int64_t bytes) {
  return std::min(call.box().reserve_bytes, bytes);
}

Result<EvictedCopy> send_copy(Call& call, const Key& key, const PlacedInstance& placed, const Lane& lane) {
  const Instance& instance = placed.instance;
  EvictedCopy copy{.contents = begin_copy_seal(call, placed, lane),
                   .stamp = TRY(stamp_of_tree(call, instance.dir)),
                   .revision = placed.record.revision};
  copy.contents.copied_at = call.now();
  copy.carry = TRY(describe_all_but_data(call, key, instance, copy.contents));
  const Survey survey = TRY(call.call(hooks::archive_survey, {instance.dir, instance.app.selection}));
  const int64_t needed = survey.bytes + reserve_for_read_back(call, survey.bytes);
  if (TRY(writable_bytes(scratch_of(call, instance, lane.id.str()))) < needed)
    return waiting(Code::forbidden, "the disk needs {} free for reading the copy back", format_bytes(needed));

  Sender sender = TRY(Sender::open(call, key, instance.host, lane, hooks::eviction_store));
  TRY(sender.begin(instance, survey, {.stopped = true}));
  TRY(sender.send_databases(call));
  TRY(sender.send_files(call));
  TRY(sender.commit(0));
  copy.contents.rounds = sender.rounds();
  TRY(put_evicted_copy(call, key, evicted_copy_address(sender.store(), instance.host, lane.id), copy));
  return copy;
}

// Restores the copy as a wake would, and compares the result with the directory. Both are read in full, and
// no hash that was computed for sending is used again.
Status verify_copy(Call& call, const Key& key, const Instance& instance, const EvictedCopy& sent,
                   const Path& scratch) {
  const std::string store = TRY(trusted_url(key, sent.contents.lane.store));
  const LaneId& lane = sent.contents.lane.id;
  TRY(get_expected_bytes(call, evicted_copy_address(store, instance.host, lane)));
  const EvictedCopy stored = TRY(read_evicted_copy(call, key, store, instance.host, lane));
  if (encode(stored) != encode(sent)) return failure(Code::corrupt, "the store gives back another copy");
  const Seal& seal = stored.contents;
  const Round& round = seal.rounds.back();
  const Unpacked unpacked = TRY(unpack_copy(call, {instance.host, store, seal.rounds, seal.selection, scratch,
                                                   reserve_for_read_back(call, round.bytes)}));
  TRY(require_same_entries(call, instance.dir, unpacked.assembled.tree, database_paths(round)));
  std::string unchecked;
  if (TRY(difference_from(call, seal, instance.dir, scratch / "own-hashes", unchecked)))
    return waiting(Code::conflict, "its data has changed while it was copied");
  return {};
}

}  // namespace

Status check_directory(Call& call, const EvictionCheck& request) {
  const Instance& instance = request.instance;
  if (const std::string why = why_no_landing(instance.dir); !why.empty())
    return failure(Code::forbidden, "nothing could be restored at {}, as {}", instance.dir, why);
  TRY(require_all_can_be_copied(call, instance));
  TRY(require_unused(instance.dir));
  TRY(require_stop(TRY(stop_evidence(call, instance, every_file))));
  if (request.stamp) {
    if (TRY(stamp_of_tree(call, instance.dir)) == *request.stamp) return {};
    return waiting(Code::conflict, "its data has changed while it was copied");
  }
  TRY(require_no_outside_database(call, instance));
  return prepare_databases(call, instance);
}

Result<VerifiedCopy> store_and_verify(Call& call, const PlacedInstance& placed) {
  const Key key = TRY(load_box_key(call.box()));
  const Lane lane{new_evicted_lane(placed.record), sign_data_store(key, call.box().data_store)};
  const EvictedCopy copy = TRY(send_copy(call, key, placed, lane));
  const Path scratch = scratch_of(call, placed.instance, lane.id.str());
  Status verified = verify_copy(call, key, placed.instance, copy, scratch);
  TRY(remove_durably(scratch));
  // The cause names this attempt's lane, and the reason must stay the same for the agent to log it only once.
  if (failed_with(verified, Code::corrupt))
    return caused_by(failure(Code::corrupt, "the store has not given its copy back as it was written"),
                     verified.error().str());
  TRY(verified);
  const Seal& seal = copy.contents;
  return VerifiedCopy{{lane, seal.generation, *seal.copied_at, seal.rounds.back().bytes}, copy.stamp};
}

Status describe_again(Call& call, const EvictedInstance& evicted) {
  const Key key = TRY(load_box_key(call.box()));
  const Record& record = evicted.record;
  const Lane lane = TRY(locate_evicted_lane(call, key, call.box(), record.host, evicted.eviction.lane));
  EvictedCopy copy =
      TRY(read_evicted_copy(call, key, TRY(trusted_url(key, lane.store)), record.host, lane.id));
  copy.contents.lane = lane;
  Instance instance = evicted.instance;
  // The app's `version` command may need the directory. The build that it named last then stands.
  const std::string last_build = copy.contents.build;
  const bool keeps_build = !instance.app.builds && !call.call(hooks::runtime_version, {instance});
  if (keeps_build) instance.app.version = {};
  copy.contents.extras.clear();
  copy.carry = TRY(describe_all_but_data(call, key, instance, copy.contents));
  if (keeps_build) copy.contents.build = last_build;
  copy.revision = record.revision;
  // After a move or a deletion, the files that were just read may have been parked already.
  const std::optional<Record> now = TRY(get_object<Record>(call, keys::record(record.host)));
  if (!now || now->revision != record.revision)
    return waiting(Code::cancelled, "the work was interrupted, and will be taken up again");
  return put_evicted_copy(call, key, evicted_description_address(record.host, lane.id), copy);
}

}  // namespace rehome::evicting
