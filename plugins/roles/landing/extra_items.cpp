#include "plugins/roles/landing/extra_items.h"

#include <algorithm>
#include <set>

#include "plugins/lib/role/items.h"
#include "plugins/lib/transfer/carry.h"
#include "sdk/cpp/hooks/items.h"
#include "sdk/internal/box/box_key.h"

namespace rehome::landing {
namespace {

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
