// The items that clear the way: row, warm-cache and lease.
#include "plugins/common/items.h"
#include "plugins/landing/items.h"
#include "sdk/model/lease.h"

namespace rehome::landing {
namespace {

// SQLite would take any of these for a part of the landed database.
Status park_sidecars(const Parking& parking, const Path& database) {
  for (const char* suffix : {"-wal", "-shm", "-journal"}) TRY(parking.park(database.native() + suffix));
  return parking.park(database.parent_path() / text(".{}-litestream", database.filename()));
}

}  // namespace

ItemResult row(Call& call, const ItemRequest& request) {
  const Record& record = request.record;
  const Instance& instance = request.instance;
  const std::string move = record.move.value().id.str();
  if (!instance.app.is_known()) {
    return failure(Code::invalid, "box {} does not know app {}; add it to `apps` there", call.box().name,
                   record.app);
  }
  const std::optional<Row> found = TRY(call.call(hooks::registry_row, {record.host})).row;
  if (found && !found->hold.empty() && found->hold != move) {
    return failure(Code::conflict, "the row is held by another operation, {}", found->hold);
  }
  if (!found || found->hold != move) {
    TRY(call.call(hooks::registry_ensure_row,
                  {record.host, record.app, record.incarnation, instance.app.ports, instance.dir, move}));
  }
  if (!TRY(call.call(hooks::runtime_status, {instance})).fenced)
    TRY(call.call(hooks::runtime_fence, {instance, true}));
  TRY(make_room_for(instance));
  return {};
}

ItemResult warm_cache(Call& call, const ItemRequest& request) {
  const Instance& instance = request.instance;
  StopEvidence evidence = TRY(call.call(hooks::runtime_stop_evidence, {instance}));
  if (!evidence.survivors.empty()) {
    TRY(call.call(hooks::runtime_stop, {instance}));
    evidence = TRY(call.call(hooks::runtime_stop_evidence, {instance}));
  }
  TRY(require_stop(evidence));

  const Parking parking = parking_for(call, request);
  TRY(parking.park(instance.marker_file));
  if (TRY(is_landed(TRY(open_journal(call, instance.host, request.record.move.value().id.str()))))) {
    for (const Database& database : request.seal.value().rounds.back().databases) {
      TRY(park_sidecars(parking, instance.dir / database.path));
    }
    return {};
  }
  if (is_mount_point(instance.dir))
    return failure(Code::invalid, "{} is a mount point; use a folder below it", instance.dir);
  TRY(parking.park(instance.dir));
  return {};
}

ItemResult lease(Call& call, const ItemRequest& request) {
  const LeaseSlot slot(call, call.box(), request.record.host);
  const Lease found = TRY(slot.read());
  if (found.state == LeaseState::tombstone) {
    if (found.move == request.record.move.value().id) {
      return failure(Code::conflict, "this move's own tombstone stands in place of the target's lease");
    }
    TRY(slot.lift_tombstone(found.move.value()));
  } else if (found.disk == request.disk) {
    // This box's own, from an earlier stay. Its row is held and fenced, so nothing runs under it.
    TRY(slot.give_up(request.disk));
  } else if (TRY(slot.is_live(found))) {
    return waiting(Code::conflict, "box {} has a live lease here; it ends when that box falls silent",
                   found.box);
  }
  return {};
}

}  // namespace rehome::landing
