#include "core/agent/store_trial.h"

#include "sdk/model/hooks/store.h"
#include "sdk/model/lease_store.h"

namespace rehome {

std::vector<StoreUse> stores_of(const BoxInfo& box) {
  std::vector<StoreUse> stores{{"store", "", true}};
  if (!box.data_store.empty()) stores.push_back({"data store", box.data_store, !lease_store(box).empty()});
  return stores;
}

Result<std::vector<std::string>> probe_store(Context& context, const StoreUse& store) {
  if (!context.is_wired(hooks::store_probe)) return std::vector<std::string>();
  Result<StoreFindings> probed = context.call(hooks::store_probe, {store.url});
  // Where the other hooks are wired one by one, this one is left with a plugin that does not know the URL.
  if (failed_with(probed, Code::invalid))
    return std::vector{text("the {} is not probed: {}", store.name, probed.error())};
  StoreFindings findings = TRY(std::move(probed));
  const std::string broken = join(findings.broken_conditions, ", and ");
  if (broken.empty()) return findings.notes;
  if (store.needs_conditions) {
    return failure(Code::forbidden,
                   "its {}, so two boxes could run one instance; choose a store with conditional writes",
                   broken);
  }
  findings.notes.push_back(
      text("the {} serves for bulk data, which is all that it must: its {}", store.name, broken));
  return findings.notes;
}

Status vet_stores(Task& task, const BoxInfo& box) {
  for (const StoreUse& store : stores_of(box)) {
    // Nothing but notes comes of the other kind, and no app should wait long for those.
    Task context(task, store.needs_conditions ? Task::no_deadline : 3s);
    const Result<std::vector<std::string>> notes = probe_store(context, store);
    if (notes) {
      for (const std::string& note : *notes) context.log(Level::warning, note);
      continue;
    }
    Error error = notes.error();
    error.reason = text("the {} cannot be used: {}", store.name, error.reason);
    if (store.url.empty() || error.code == Code::forbidden) return Failure(std::move(error));
    context.log(Level::warning, error.str());
  }
  return {};
}

}  // namespace rehome
