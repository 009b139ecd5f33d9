#include "plugins/roles/landing/ahead.h"

#include "plugins/lib/files/priority.h"
#include "plugins/lib/files/rollback_reserve.h"
#include "plugins/lib/transfer/chain.h"
#include "plugins/lib/transfer/receiver.h"
#include "plugins/roles/landing/checklist.h"
#include "sdk/internal/box/box_key.h"
#include "sdk/internal/store/reach.h"

namespace rehome::landing {
namespace {

// These change until the cut. Doing them early only saves time.
bool is_only_preloaded(std::string_view item) {
  const ItemInfo* known = find_item(item);
  return known != nullptr && known->subject == ItemSubject::schedule;
}

}  // namespace

Result<RoleAnswer> receive_ahead(Call& call, const RoleRequest& request) {
  const Lane& lane = request.record.staging.value().lane;
  const Key key = TRY(load_box_key(call.box()));
  const std::optional<Chain> chain = TRY(get_chain(call, key, request.record, lane.id));
  if (!chain) return RoleAnswer{Findings{Phase::preparing}};
  std::vector<Leg> legs = TRY(legs_of(key, lane, chain->rounds));
  for (Leg& leg : legs) leg.reserve = call.box().reserve_bytes;
  Receiver receiver = TRY(Receiver::open(call, request.instance, lane.id, hooks::landing));
  TRY(in_background([&] { return receiver.apply_databases(legs); }));
  TRY(in_background([&] { return receiver.apply_files(legs); }));
  return RoleAnswer{Findings{.phase = Phase::preparing, .staged = chain->request}};
}

Result<RoleAnswer> catch_up(Call& call, const RoleRequest& request, const Item& row) {
  const Record& record = request.record;
  const Key key = TRY(load_box_key(call.box()));
  std::optional<Chain> chain = TRY(get_chain(call, key, record, record.move.value().lane.id));
  // A new revision may be a new setting, and the source answers it with a new round.
  if (!chain || !chain->forecast || chain->forecast->move != record.move->id || chain->rounds.empty() ||
      chain->revision != record.revision)
    return verdict({row}, Phase::preparing, Phase::preparing);
  const int64_t rounds = std::ssize(chain->rounds);
  if (const std::optional<Report>& last = request.stored_report;
      last && last->findings.ready && last->findings.staged == rounds)
    return RoleAnswer{last->findings};

  // A rollback's writes go there, and the app is down until they have.
  if (const Move& move = *record.move; move.source_store && *move.source_store != move.lane.store)
    TRY(check_reach(call, call.box(), *move.source_store, move.source));
  chain->forecast->rounds = std::move(chain->rounds);
  std::vector<Item> items = check_ahead(call, request, row, *chain->forecast);
  std::erase_if(items, [](const Item& item) {
    return item.status == ItemStatus::waiting && is_only_preloaded(item.id);
  });
  RoleAnswer answer = verdict(std::move(items), Phase::preparing, Phase::preparing);
  Findings& findings = *answer.findings;
  findings.ready = findings.reason.empty();
  if (findings.ready) make_rollback_reserve(call.box(), request.instance);
  findings.staged = findings.ready ? rounds : 0;
  // Only the seal can make them ok. What SQLite has found is worth showing before the cut.
  for (Item& item : findings.items) {
    if (item.status == ItemStatus::ok && item.id != items::row.id)
      item = {.id = item.id, .detail = item.id == items::db.id ? item.detail : ""};
  }
  return answer;
}

}  // namespace rehome::landing
