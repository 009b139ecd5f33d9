// The items that clear the way: row, warm-cache and lease.
#include <fcntl.h>

#include "plugins/lib/role/stopping.h"
#include "plugins/lib/sqlite/sidecar_content.h"
#include "plugins/lib/transfer/sealed_data.h"
#include "plugins/roles/landing/items.h"
#include "plugins/roles/landing/recall.h"
#include "sdk/internal/box/instance_dir.h"
#include "sdk/internal/os/ports.h"
#include "sdk/internal/store/lease.h"

namespace rehome::landing {
namespace {

// SQLite would take any of these for a part of the landed database. The rule is the archive's, so nothing
// that was sealed is parked.
Status park_sidecars(const Parking& parking, const Path& database) {
  for (const std::string_view suffix : sidecar_suffixes) {
    const std::string path = database.native() + std::string(suffix);
    if (has_sidecar_content(AT_FDCWD, path)) TRY(parking.park(path));
  }
  const Path litestream = database.parent_path() / text(".{}-litestream", database.filename());
  const std::optional<struct stat> found = TRY(inspect(litestream));
  return found && S_ISDIR(found->st_mode) ? parking.park(litestream) : Status();
}

// Each pass of an offline move comes here again, and then finds the landed directory.
Result<ProvenFiles> files_to_prove(Call& call, const ItemRequest& request) {
  const Journal<Footprint> made =
      TRY(open_footprint(call, request.instance.host, request.record.move.value().id.str()));
  if (!TRY(is_landed(*made))) return every_file;
  return database_paths(request.seal.value().rounds.back());
}

}  // namespace

// Otherwise this would come to light only after open. An app with a runtime or a health command of its own
// may be behind a proxy.
Status require_free_port(const Instance& instance) {
  if (instance.port == 0 || !instance.app.runtime.empty() || !instance.app.health.command.empty()) return {};
  if (!is_port_taken(instance.port)) return {};
  return waiting(Code::conflict,
                 "another process has the app's port, {}; end it, or give the app another `port`",
                 instance.port);
}

Status require_not_live(const LeaseSlot& slot, const Lease& found) {
  if (!TRY(slot.is_live(found))) return {};
  return waiting(Code::conflict, "box {} has a live lease here; it ends when that box falls silent",
                 found.box);
}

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
  const bool has_port_of_app =
      found && found->port >= instance.app.ports.first && found->port <= instance.app.ports.last;
  if (!found || found->hold != move || (!has_port_of_app && instance.app.ports.first != 0)) {
    TRY(call.call(hooks::registry_ensure_row,
                  {record.host, record.app, record.incarnation, instance.app.ports, instance.dir, move}));
  }
  TRY(fence(call, instance));
  TRY(make_room_for(instance));
  return {};
}

ItemResult warm_cache(Call& call, const ItemRequest& request) {
  const Instance& instance = request.instance;
  TRY(require_stop(TRY(stop_what_survives(call, instance, TRY(files_to_prove(call, request))))));
  TRY(require_free_port(instance));

  const Parking parking = parking_for(call, request);
  TRY(parking.park(instance.marker_file));
  TRY(finish_arriving(instance.dir));
  if (TRY(is_leaving(instance.dir))) TRY(parking.park(instance.dir));
  if (TRY(is_landed(*TRY(open_footprint(call, instance.host, request.record.move.value().id.str()))))) {
    for (const Database& database : request.seal.value().rounds.back().databases) {
      TRY(park_sidecars(parking, instance.dir / database.path));
    }
    return {};
  }
  if (const std::string why = why_no_landing(instance.dir); !why.empty()) {
    return failure(Code::invalid, "nothing can land at {}, as {}", instance.dir, why);
  }
  TRY(parking.park(instance.dir));
  return {};
}

ItemResult lease(Call& call, const ItemRequest& request) {
  const LeaseSlot slot(call, call.box(), request.record.host, &recall_of(call, request.record).lease);
  const Lease found = TRY(slot.read());
  if (found.state == LeaseState::tombstone) {
    if (found.move == request.record.move.value().id) {
      return failure(Code::conflict, "this move's own tombstone stands in place of the target's lease");
    }
    TRY(slot.lift_tombstone(found.move.value()));
  } else if (found.disk == request.disk) {
    // This box's own, from an earlier stay. Its row is held and fenced, so nothing runs under it.
    TRY(slot.give_up(request.disk));
  } else {
    TRY(require_not_live(slot, found));
  }
  return {};
}

}  // namespace rehome::landing
