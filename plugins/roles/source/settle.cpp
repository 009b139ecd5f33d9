// Settles the source role's journal of a move that has ended. Usually only the journal is left to remove,
// because a move waits for its sources unless they were declared lost. The rest is for a box that returns
// after that.
#include "plugins/lib/role/sleeping.h"
#include "plugins/lib/role/source_notes.h"
#include "plugins/lib/role/starting.h"
#include "plugins/roles/source/source.h"
#include "sdk/cpp/hooks/registry.h"
#include "sdk/internal/box/stop_proof.h"

namespace rehome::source {
namespace {

// One relocation from this box was given up, and another has begun. The row and the journal pass to the new
// one, which decides what becomes of the data.
Status hand_to_relocation(Call& call, const Record& record, const std::string& earlier,
                          const Entries& entries) {
  const std::string move = record.move.value().id.str();
  Journal<Entries> journal = TRY(Journal<Entries>::open(call, record.host, move, hooks::source));
  *journal = entries;
  TRY(journal.save("begun"));
  TRY(call.call(hooks::registry_hand_over_hold, {record.host, earlier, move}));
  return {};
}

// Handles a row that the ended move still holds. The data is parked if the instance is elsewhere or deleted,
// and served again if this box remained the holder.
Status settle_held_row(Call& call, const RoleRequest& request, const Journal<Entries>& journal) {
  const Record& record = request.record;
  Instance instance = request.instance;
  const BoxName& box = call.box().name;
  const Row row = TRY(call.call(hooks::registry_row, {record.host})).row.value();
  if (row.dir.empty()) TRY(ignore_foreign_directory(call, instance));
  if (record.move && record.move->source == box && record.relocated_from && record.holder != box &&
      record.relocated_from <= journal->generation && row.incarnation == record.incarnation &&
      !journal->released)
    return hand_to_relocation(call, record, request.settle, *journal);
  if (record.holder != box || record.wish == Wish::deleted || (record.move && record.move->target == box) ||
      row.incarnation != record.incarnation) {
    TRY(fence_and_stop(call, instance));
    if (journal->paused_at) TRY(source_parking(call, instance, request.settle).park_all());
    TRY(forget_sleep(call, record.host));
    TRY(call.call(hooks::registry_delete_if_held, {record.host, request.settle}));
    return {};
  }
  // The record was changed by other means, so the instance stays fenced until a person has looked.
  if (!last_move_if_lost_holder(record, instance, box) || record.revision <= journal->revision) {
    return failure(Code::conflict, "the row is still held by {}, which the record no longer shows",
                   request.settle);
  }
  return serve_own_copy(call, record, instance, request.settle, journal->generation);
}

}  // namespace

Status settle(Call& call, const RoleRequest& request) {
  const Record& record = request.record;
  const std::string& operation = request.settle;
  Journal<Entries> journal = TRY(Journal<Entries>::open(call, record.host, operation, hooks::source));
  const std::optional<Row> row = TRY(call.call(hooks::registry_row, {record.host})).row;
  if (row && row->hold == operation) TRY(settle_held_row(call, request, journal));
  const std::optional<MoveMoment> moment =
      last_move_if_lost_holder(record, request.instance, call.box().name);
  // This box had released its row when it was declared lost. The instance has since gone away and come back,
  // so the marker needs the new generation.
  if (moment && moment->move.str() == operation && row && row->hold.empty())
    TRY(serve_own_copy(call, record, request.instance, operation, journal->generation));
  if (moment && journal->paused_at) TRY(route_here(call, *moment));
  return journal.remove();
}

}  // namespace rehome::source
