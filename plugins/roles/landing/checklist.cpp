#include "plugins/roles/landing/checklist.h"

#include <algorithm>
#include <set>

#include "plugins/lib/role/findings.h"
#include "plugins/lib/transfer/carry.h"
#include "plugins/roles/landing/checks.h"
#include "plugins/roles/landing/memory.h"
#include "sdk/cpp/hooks/observers.h"
#include "sdk/cpp/hooks/seams.h"
#include "sdk/cpp/types/fleet.h"
#include "sdk/internal/crypto/key.h"
#include "sdk/internal/store/fleet_entries.h"
#include "sdk/internal/store/keys.h"
#include "sdk/internal/store/seals.h"

namespace rehome::landing {
namespace {

// Calls one item's hook, and appends the result to `checked`. `request` comes without a seal.
void check_one(Call& call, const ItemHook& hook, ItemRequest request, Checked& checked) {
  const SealCache& cache = memory_of(call, request.record).seal_cache;
  if (!cache.has_reader(hook)) request.seal = cache.seal_for(request);
  checked.items.push_back(check_item(call, request.record.host, hook.item->id, [&]() -> Result<std::string> {
    TRY(call.check_not_cancelled());
    const ItemAnswer answer = TRY(call.call(hook, request));
    if (!answer.upgrade.empty()) checked.upgrade = answer.upgrade;
    return answer.detail;
  }));
}

Item waiting_for(const std::string& blocker, const std::string& id) {
  return {id, ItemStatus::waiting, "it waits for " + blocker};
}

const Item* unmet_prerequisite(const ItemInfo& wanted, const std::vector<Item>& earlier) {
  for (const Item& item : earlier) {
    if (!item.passes() && std::ranges::count(wanted.needs, find_item(item.id)) > 0) return &item;
  }
  return nullptr;
}

// Lands one item from YAML. The proof is that its `seal` then gives the same data as on the source, whatever
// its `land` has answered.
Status land_extra(Call& call, const ItemRequest& request, const Seal& seal, const std::string& name) {
  const Key key = TRY(load_box_key(call.box()));
  ItemCall asked{name, moment_of(request.record, request.instance, call.box().name)};
  const auto is_in_place = [&]() -> Result<bool> {
    return hash_secret(key, TRY(call.call(hooks::item_seal, asked)).data) == seal.extras.at(name);
  };
  // An error is expected here, since there may be nothing to read before the item has landed.
  if (is_in_place().value_or(false)) return {};
  const int stubs_before = call.stubbed_answers();
  TRY(call.call(hooks::item_land, {name, asked.moment, TRY(get_carry(call, key, seal)).extras[name]}));
  if (call.stubbed_answers() > stubs_before || TRY(is_in_place())) return {};
  return failure(Code::conflict, "after its `land`, its `seal` does not give what it gave on the source");
}

// Appends an item for each one from YAML that the seal or this box has. They wait for all built-in items.
void check_extra_items(Call& call, const ItemRequest& request, const Seal& seal, std::vector<Item>& items) {
  std::set<std::string> names(request.instance.app.items.begin(), request.instance.app.items.end());
  for (const auto& [name, hash] : seal.extras) names.insert(name);
  const Item* unmet = first_unmet(items);
  const std::string blocker = unmet != nullptr ? unmet->id : "";
  for (const std::string& name : names) {
    if (!blocker.empty() && !request.ahead) {
      items.push_back(waiting_for(blocker, name));
      continue;
    }
    items.push_back(check_item(call, request.record.host, name.c_str(), [&]() -> Result<std::string> {
      TRY(require_declared(call, request.instance, name, seal.extras.contains(name), seal.sealer));
      if (!request.ahead) TRY(land_extra(call, request, seal, name));
      return "";
    }));
  }
}

// Checks all items that need the seal, after the row has passed.
Checked check_against(Call& call, const ItemRequest& request, const Item& row, Seal seal) {
  Checked checked{{row}};
  SealCache& cache = memory_of(call, request.record).seal_cache;
  cache.put(request.record, std::move(seal));
  for (const ItemHook* hook : hooks::all_landing_items) {
    if (hook->item == &items::row) continue;
    if (const Item* blocker = unmet_prerequisite(*hook->item, checked.items)) {
      checked.items.push_back(waiting_for(blocker->id, hook->item->id));
    } else {
      check_one(call, *hook, request, checked);
    }
  }
  checked.seal = cache.take();
  check_extra_items(call, request, checked.seal.value(), checked.items);
  return checked;
}

// The result of a pass that got no further than the row. All other items get the status and detail of `rest`.
Checked only_row(const Item& row, const Item& rest) {
  Checked checked;
  for (const ItemInfo* item : landing_items)
    checked.items.push_back(item == &items::row ? row : Item{item->id, rest.status, rest.detail});
  return checked;
}

// Lists what the items will read from the store, except the objects that only the seal names.
std::vector<ObjectAddress> objects_of_items(Call& call, const RoleRequest& request) {
  const HostName& host = request.record.host;
  std::vector<ObjectAddress> objects{keys::seal(host, request.record.move.value().id),
                                     LeaseSlot(call, call.box(), host).address(), keys::settings(host),
                                     keys::settings_ack(host, call.box().name)};
  if (const std::optional<BuildSource>& builds = request.instance.app.builds)
    objects.push_back(keys::channel(request.record.app, builds->channel));
  return objects;
}

// Lists the carry and the first few segments of the last round.
Result<std::vector<ObjectAddress>> objects_of_last_round(const Key& key, const Seal& seal) {
  constexpr size_t few = 2;
  const std::string store = TRY(trusted_url(key, seal.lane.store));
  std::vector<ObjectAddress> objects{{store, seal.carry.key}};
  for (const auto* segments : {&seal.rounds.back().database_segments, &seal.rounds.back().file_segments}) {
    for (size_t i = 0; i < std::min(few, segments->size()); ++i)
      objects.push_back({store, (*segments)[i].key});
  }
  return objects;
}

}  // namespace

RoleAnswer answer_from(std::vector<Item> items, Phase passing, Phase busy) {
  Findings findings{.phase = passing, .items = std::move(items)};
  explain_unmet(findings, busy);
  return {findings};
}

Item check_row(Call& call, const RoleRequest& request) {
  memory_of(call, request.record).seal_cache.set_wiring(request.wiring);
  Checked checked;
  check_one(call, hooks::landing_row, {request.record, request.instance, request.disk}, checked);
  return checked.items.front();
}

Checked check_all_items(Call& call, const RoleRequest& request) {
  const bool is_live = request.record.move.value().mode == Mode::live;
  if (is_live) static_cast<void>(call.call_if_wired(hooks::read_ahead, {objects_of_items(call, request)}));
  const Item row = check_row(call, request);
  if (!row.passes()) return only_row(row, waiting_for(row.id, ""));

  Seal seal;
  const Item read = check_item(call, request.record.host, "seal", [&]() -> Result<std::string> {
    const Key key = TRY(load_box_key(call.box()));
    seal = TRY(read_seal(call, key, request.record));
    if (is_live) {
      static_cast<void>(call.call_if_wired(
          hooks::read_ahead, {objects_of_last_round(key, seal).value_or(std::vector<ObjectAddress>())}));
    }
    return "";
  });
  if (!read.passes()) return only_row(row, read);
  return check_against(call, {request.record, request.instance, request.disk}, row, std::move(seal));
}

std::vector<Item> check_ahead(Call& call, const RoleRequest& request, const Item& row, Seal forecast) {
  const ItemRequest ahead{
      .record = request.record, .instance = request.instance, .disk = request.disk, .ahead = true};
  return check_against(call, ahead, row, std::move(forecast)).items;
}

}  // namespace rehome::landing
