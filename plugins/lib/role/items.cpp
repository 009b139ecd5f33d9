#include "plugins/lib/role/items.h"

namespace rehome {

Item check_item(Context& context, const HostName& host, const char* id,
                const std::function<Result<std::string>()>& check) {
  const int stubs_before = context.stubbed_answers();
  const Result<std::string> detail = check();
  if (detail)
    return {id, context.stubbed_answers() > stubs_before ? ItemStatus::stubbed : ItemStatus::ok, *detail};
  if (detail.error().code != Code::cancelled)
    context.log(Level::warning, text("{}: {}: {}", host, id, detail.error()));
  return {id, detail.error().outcome == Outcome::fail ? ItemStatus::failed : ItemStatus::waiting,
          detail.error().reason};
}

const Item* first_unmet(const std::vector<Item>& items) {
  for (const ItemStatus status : {ItemStatus::failed, ItemStatus::waiting}) {
    for (const Item& item : items) {
      if (item.status == status) return &item;
    }
  }
  return nullptr;
}

bool explain_unmet(Findings& findings, Phase busy) {
  const Item* unmet = first_unmet(findings.items);
  if (unmet == nullptr) return false;
  findings.phase = unmet->status == ItemStatus::failed ? Phase::failed : busy;
  findings.reason = text("{}: {}", unmet->id, unmet->detail);
  return true;
}

}  // namespace rehome
