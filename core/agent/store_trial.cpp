#include "core/agent/store_trial.h"

#include <algorithm>

#include "core/agent/deployment.h"
#include "core/agent/identity.h"
#include "sdk/internal/store/keys.h"
#include "sdk/internal/store/lease_store.h"
#include "sdk/internal/store/objects.h"

namespace rehome {
namespace {

// Any answer will do, also that the object is absent.
Status try_one_read(Context& context, const std::string& url) {
  TRY(get_bytes(context, {url, keys::deployment}));
  return {};
}

}  // namespace

std::vector<StoreUse> stores_of(const BoxInfo& box) {
  std::vector<StoreUse> stores{{"store", "", true}};
  if (!box.data_store.empty()) stores.push_back({"data store", box.data_store, !lease_store(box).empty()});
  return stores;
}

Result<StoreFindings> probe_store(Context& context, const StoreUse& store) {
  if (!context.is_wired(hooks::store_probe)) return StoreFindings();
  Result<StoreFindings> probed = context.call(hooks::store_probe, {store.url});
  // Where the other hooks are wired one by one, this one is left with a plugin that does not know the URL.
  if (failed_with(probed, Code::invalid))
    return StoreFindings{.notes = {text("the {} is not probed: {}", store.name, probed.error())}};
  StoreFindings findings = TRY(std::move(probed));
  const std::string broken = join(findings.broken_conditions, ", and ");
  if (broken.empty()) return findings;
  if (store.needs_conditions) {
    return failure(Code::forbidden,
                   "its {}, so two boxes could run one instance; choose a store with conditional writes",
                   broken);
  }
  findings.notes.push_back(
      text("the {} serves for bulk data, which is all that it must: its {}", store.name, broken));
  return findings;
}

Result<StoreFindings> vet_stores(Task& task, const BoxInfo& box) {
  StoreFindings of_control_store;
  for (const StoreUse& store : stores_of(box)) {
    // Nothing but notes comes of the other kind, and no app should wait long for those.
    Task context(task, store.needs_conditions ? Task::no_deadline : 3s);
    const Result<StoreFindings> findings = probe_store(context, store);
    if (!findings) {
      Error error = findings.error();
      error.reason = text("the {} cannot be used: {}", store.name, error.reason);
      if (store.url.empty() || error.code == Code::forbidden) return Failure(std::move(error));
      task.log(Level::warning, error.str());
      continue;
    }
    for (const std::string& note : findings->notes) task.log(Level::warning, note);
    if (store.url.empty()) {
      TRY(check_key_fits_store(task, box));
      of_control_store = *findings;
    }
    if (const Status noted = note_store_in_use(box, store.url.empty() ? box.store : store.url); !noted)
      task.log(Level::warning, noted.error().str());
  }
  return of_control_store;
}

Status vet_unused_stores(Task& task, const BoxInfo& box) {
  const std::vector<std::string> used = TRY(read_disk_identity(box)).value_or(DiskIdentity()).stores;
  Task context(task, 5s);
  for (const StoreUse& store : stores_of(box)) {
    const std::string& url = store.url.empty() ? box.store : store.url;
    if (std::ranges::count(used, url) > 0) continue;
    Status tried = store.url.empty() ? check_membership(context, box) : try_one_read(context, url);
    if (tried) continue;
    const Code code = tried.error().code;
    const bool is_missing =
        code == Code::not_found || (code == Code::unavailable && url.starts_with("file://"));
    if (is_missing || code == Code::forbidden || code == Code::invalid) return tried;
  }
  return {};
}

}  // namespace rehome
