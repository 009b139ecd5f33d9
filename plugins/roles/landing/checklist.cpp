#include "plugins/roles/landing/checklist.h"

#include <algorithm>
#include <set>

#include "plugins/lib/role/findings.h"
#include "plugins/lib/transfer/carry.h"
#include "plugins/lib/transfer/progress.h"
#include "plugins/roles/landing/items.h"
#include "plugins/roles/landing/memory.h"
#include "sdk/cpp/hooks/items.h"
#include "sdk/cpp/types/fleet.h"
#include "sdk/internal/box/box_key.h"
#include "sdk/internal/store/fleet_entries.h"
#include "sdk/internal/store/keys.h"
#include "sdk/internal/store/seals.h"

namespace rehome::landing {
namespace {

const Item* unmet_prerequisite(const ItemInfo& wanted, const std::vector<Item>& earlier) {
  for (const Item& item : earlier) {
    if (!item.passes() && std::ranges::count(wanted.needs, find_item(item.id)) > 0) return &item;
  }
  return nullptr;
}

ItemResult ask(Call& call, const ItemHook& hook, const ItemRequest& request) {
  LandingMemory& memory = memory_of(call, request.record);
  if (!memory.own_items.contains(hook.name)) return call.call(hook, request);
  memory.lent = &request;
  ItemResult answer = call.call(hook, {request.record, request.instance, request.disk});
  memory.lent = nullptr;
  return answer;
}

Item call_item(Call& call, size_t index, const ItemRequest& request) {
  return check_item(call, request.record.host, landing_items.at(index)->id, [&]() -> Result<std::string> {
    TRY(call.carry_on());
    return TRY(ask(call, *hooks::all_landing_items.at(index), request)).detail;
  });
}

// All that the items read from the store, but for what only the seal can name.
std::vector<ObjectAddress> objects_of_items(Call& call, const RoleRequest& request) {
  const HostName& host = request.record.host;
  std::vector<ObjectAddress> objects{keys::seal(host, request.record.move.value().id),
                                     LeaseSlot(call, call.box(), host).address(), keys::settings(host),
                                     keys::settings_ack(host, call.box().name)};
  if (const std::optional<BuildSource>& builds = request.instance.app.builds)
    objects.push_back(keys::channel(request.record.app, builds->channel));
  return objects;
}

// Its carry and its first few segments.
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

void fill_rest(std::vector<Item>& items, ItemStatus status, const std::string& detail) {
  while (items.size() < landing_items.size())
    items.push_back({landing_items.at(items.size())->id, status, detail});
}

void check_rest(Call& call, const ItemRequest& request, std::vector<Item>& items) {
  while (items.size() < landing_items.size()) {
    const ItemInfo& item = *landing_items.at(items.size());
    const Item* blocker = unmet_prerequisite(item, items);
    items.push_back(blocker != nullptr ? Item{item.id, ItemStatus::waiting, "it waits for " + blocker->id}
                                       : call_item(call, items.size(), request));
  }
  if (request.seal) check_extra_items(call, request, items);
}

// What the seal half gives here is the proof, whatever the landing half says.
Status land_extra(Call& call, const ItemRequest& request, const std::string& name) {
  const Key key = TRY(load_box_key(call.box()));
  ItemCall asked{name, moment_of(request.record, request.instance, call.box().name)};
  const auto is_in_place = [&]() -> Result<bool> {
    return hash_secret(key, TRY(call.call(hooks::item_seal, asked)).data) == request.seal->extras.at(name);
  };
  // Before it has landed, the seal half may well find nothing to read.
  if (is_in_place().value_or(false)) return {};
  const int stubs_before = call.stubbed_answers();
  TRY(call.call(hooks::item_land,
                {name, asked.moment, TRY(get_carry(call, key, *request.seal)).extras[name]}));
  if (call.stubbed_answers() > stubs_before || TRY(is_in_place())) return {};
  return failure(Code::conflict, "after its `land`, its `seal` does not give what it gave on the source");
}

}  // namespace

RoleAnswer answer_from(std::vector<Item> items, Phase passing, Phase busy) {
  Findings findings{.phase = passing, .items = std::move(items)};
  explain_unmet(findings, busy);
  return {findings};
}

// Every check of items begins with this one.
Item check_row(Call& call, const RoleRequest& request) {
  LandingMemory& memory = memory_of(call, request.record);
  if (std::exchange(memory.wiring, request.wiring) != request.wiring) memory.own_items.clear();
  return call_item(call, 0, {request.record, request.instance, request.disk});
}

Checked check_all_items(Call& call, const RoleRequest& request) {
  const bool is_live = request.record.move.value().mode == Mode::live;
  if (is_live) read_ahead(call, objects_of_items(call, request));
  Checked checked{{check_row(call, request)}};
  std::vector<Item>& items = checked.items;
  if (!items.front().passes()) {
    fill_rest(items, ItemStatus::waiting, "it waits for row");
    return checked;
  }
  const Item sealed = check_item(call, request.record.host, "seal", [&]() -> Result<std::string> {
    const Key key = TRY(load_box_key(call.box()));
    checked.seal = TRY(read_seal(call, key, request.record));
    if (is_live)
      read_ahead(call, objects_of_last_round(key, *checked.seal).value_or(std::vector<ObjectAddress>()));
    return "";
  });
  if (!sealed.passes()) fill_rest(items, sealed.status, sealed.detail);

  check_rest(call, {request.record, request.instance, request.disk, checked.seal}, items);
  return checked;
}

std::vector<Item> check_ahead(Call& call, const RoleRequest& request, const Item& row, const Seal& forecast) {
  std::vector<Item> items{row};
  check_rest(call, {request.record, request.instance, request.disk, forecast, true}, items);
  return items;
}

Status require_declared(const Call& call, const Instance& instance, const std::string& name,
                        bool is_on_source, const BoxName& source) {
  if (is_on_source && std::ranges::count(instance.app.items, name) > 0) return {};
  return failure(Code::invalid, "box {} does not declare this item, {}; both boxes must, under `items`",
                 is_on_source ? call.box().name : source, name);
}

void check_extra_items(Call& call, const ItemRequest& request, std::vector<Item>& items) {
  std::set<std::string> names(request.instance.app.items.begin(), request.instance.app.items.end());
  for (const auto& [name, hash] : request.seal.value().extras) names.insert(name);
  const Item* unmet = first_unmet(items);
  const std::string blocker = unmet != nullptr ? unmet->id : "";
  for (const std::string& name : names) {
    if (!blocker.empty() && !request.ahead) {
      items.push_back({name, ItemStatus::waiting, "it waits for " + blocker});
      continue;
    }
    items.push_back(check_item(call, request.record.host, name.c_str(), [&]() -> Result<std::string> {
      TRY(require_declared(call, request.instance, name, request.seal->extras.contains(name),
                           request.seal->sealer));
      if (!request.ahead) TRY(land_extra(call, request, name));
      return "";
    }));
  }
}

}  // namespace rehome::landing
