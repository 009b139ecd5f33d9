// Removes what a rolled-back move made on its target, once the source needs none of it.
#include "plugins/lib/role/parked_note.h"
#include "plugins/lib/role/sleeping.h"
#include "plugins/lib/transfer/sender.h"
#include "plugins/roles/rollback/rollback.h"
#include "sdk/cpp/hooks/registry.h"
#include "sdk/internal/box/stop_proof.h"
#include "sdk/internal/store/lease.h"

namespace rehome::rollback {
namespace {

Status remove_staged(Call& call, const HostName& host, Journal<Entries>& journal) {
  if (!journal->staged.empty()) {
    for (const std::string& key : journal->staged) TRY(call.call(hooks::store_remove, {journal->store, key}));
    journal->staged.clear();
    TRY(journal.save("retired"));
  }
  return Sender::drop(call, host, journal->lane, hooks::rollback);
}

// Parks only the paths that the landing's journal or the marker proves to be this move's.
Status park_own_paths(Call& call, const Instance& instance, const Row& row, const Parking& parking,
                      const LandingEntries& made) {
  const auto park_if = [&](bool is_proven, const Path& path) -> Status {
    if (is_proven) return parking.park(path);
    if (TRY(is_present(path)))
      call.log(Level::warning,
               text("{}: {} is left alone, as this move did not make it", instance.host, path));
    return {};
  };
  TRY(parking.finish());
  TRY(park_if(TRY(is_landed(made)), instance.dir));
  for (const Path& file :
       {instance.env_file, instance.env_format_file, instance.config_file, instance.key_file}) {
    TRY(park_if(TRY(is_own_file(made, file)), file));
    // A partly written temporary file would hold secrets.
    TRY(remove_durably(temporary_of(file)));
  }
  const Result<std::optional<Marker>> marker = load_document<Marker>(instance.marker_file);
  if (!failed_with(marker, Code::corrupt)) TRY(marker);
  TRY(park_if(marker && *marker && (*marker)->incarnation == row.incarnation, instance.marker_file));
  TRY(remove_durably(temporary_of(instance.marker_file)));
  ::rmdir(instance.marker_file.parent_path().c_str());
  return {};
}

// A target that was declared lost may have writes that never reached the source.
bool has_returned_writes(const Record& record, const std::string& move, const BoxName& box) {
  if (record.move && record.move->id.str() == move) return !record.move->is_lost(box);
  return record.last && record.last->id.str() == move && record.last->lost.empty();
}

}  // namespace

Status clean(Call& call, const RoleRequest& request, const std::string& move, Journal<Entries>& journal) {
  const HostName& host = request.record.host;
  Instance instance = request.instance;
  if (journal->made) instance.dir = journal->made->dir;
  const Parking parking(call, Disk(call.box().data_dir), instance, move + "-rolled-back");
  // Once the move has ended, an error is ignored here: the store may be gone with its region, and must not
  // hold up the next move.
  if (const Status removed = remove_staged(call, host, journal); request.settle.empty()) TRY(removed);
  // If the row is not the rollback's, this box runs the instance again or is in a newer move of it.
  const std::optional<Row> row = TRY(call.call(hooks::registry_row, {host})).row;
  if (row && row->hold == journal->hold) {
    if (!journal->parked) {
      TRY(fence_and_stop(call, instance));
      TRY(LeaseSlot(call, call.box(), host).give_up(request.disk));
      TRY(park_own_paths(call, instance, *row, parking, journal->made.value_or(LandingEntries())));
      journal->parked = true;
      TRY(journal.save("parked"));
    }
    TRY(forget_sleep(call, host));
    TRY(call.call(hooks::registry_delete_if_held, {host, journal->hold}));
  }
  journal->phase = Phase::cleaned;
  TRY(journal.save("cleaned"));
  TRY(journal.park(parking));
  if (journal->reported_at && has_returned_writes(request.record, move, call.box().name))
    mark_prunable(call, parking, instance, journal->reported_at);
  return {};
}

}  // namespace rehome::rollback
