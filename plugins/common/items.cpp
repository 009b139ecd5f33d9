#include "plugins/common/items.h"

namespace rehome {
namespace {

std::string list_of(const std::vector<FoundProcess>& processes) {
  constexpr size_t most_named = 5;
  std::vector<std::string> named;
  for (const FoundProcess& process : processes) {
    if (named.size() < most_named) named.push_back(text("{} ({})", process.pid, process.name));
  }
  return join(named);
}

}  // namespace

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

Status require_stop(const StopEvidence& evidence) {
  if (!evidence.survivors.empty()) {
    return waiting(Code::conflict, "the app's process {} has not ended", list_of(evidence.survivors));
  }
  if (!evidence.strays.empty()) {
    return waiting(Code::conflict,
                   "process {} has the instance's data open; end it, as rehome never kills a stray",
                   list_of(evidence.strays));
  }
  return {};
}

}  // namespace rehome
