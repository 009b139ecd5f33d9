// The items that fill the row in: timers, next-due and replication. Each reads again after it writes.
#include "plugins/lib/transfer/carry.h"
#include "plugins/roles/landing/items.h"
#include "sdk/internal/box/box_key.h"

namespace rehome::landing {
namespace {

ItemResult make_true(const std::function<Result<bool>()>& holds, const std::function<Status()>& repair,
                     const char* what) {
  if (TRY(holds())) return {};
  TRY(repair());
  if (TRY(holds())) return {};
  return failure(Code::conflict, "the registry does not keep the sealed {}", what);
}

template <class Request, class Field>
ItemResult set_in_row(Call& call, const Seal& seal, const Hook<Request>& setter, Field Row::*field,
                      const Field& sealed, const char* what) {
  const auto holds = [&]() -> Result<bool> { return TRY(row_of(call, seal.host)).*field == sealed; };
  const auto repair = [&]() -> Status {
    TRY(call.call(setter, {seal.host, seal.move.str(), sealed}));
    return {};
  };
  return make_true(holds, repair, what);
}

}  // namespace

ItemResult timers(Call& call, const ItemRequest& request) {
  const Seal& seal = request.seal.value();
  const Key key = TRY(load_box_key(call.box()));
  const auto holds = [&]() -> Result<bool> {
    return hash_timers(key, TRY(call.call(hooks::registry_timers, {seal.host})).timers) == seal.timers;
  };
  const auto repair = [&]() -> Status {
    const std::vector<Timer> carried = TRY(get_carry(call, key, seal)).timers;
    if (hash_timers(key, carried) != seal.timers)
      return failure(Code::corrupt, "the carried timers are not the sealed ones");
    TRY(call.call(hooks::registry_load_timers, {seal.host, seal.move.str(), carried}));
    return {};
  };
  return make_true(holds, repair, "timers");
}

ItemResult next_due(Call& call, const ItemRequest& request) {
  const Seal& seal = request.seal.value();
  return set_in_row(call, seal, hooks::registry_set_next_due, &Row::next_due, seal.next_due, "next due");
}

ItemResult replication(Call& call, const ItemRequest& request) {
  const Seal& seal = request.seal.value();
  return set_in_row(call, seal, hooks::registry_set_replication, &Row::replication, seal.replication,
                    "replication setting");
}

}  // namespace rehome::landing
