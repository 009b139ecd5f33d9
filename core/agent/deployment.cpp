#include "core/agent/deployment.h"

#include <algorithm>
#include <thread>

#include "core/agent/identity.h"
#include "core/protocol/evidence.h"
#include "sdk/internal/store/conditions.h"
#include "sdk/internal/store/fleet_entries.h"
#include "sdk/internal/store/keys.h"
#include "sdk/internal/store/lease.h"
#include "sdk/internal/store/objects.h"

namespace rehome {
namespace {

// The object that ties a control store to a key. Stores that early releases created lack it.
struct Deployment {
  static constexpr int64_t format = 1;
  std::string key_fingerprint;
  REHOME_FIELDS(key_fingerprint)
};

Result<std::optional<Deployment>> read_deployment(Context& context) {
  return get_object<Deployment>(context, keys::control(keys::deployment));
}

Failure wrong_key(const BoxInfo& box, std::string_view owner) {
  return failure(
      Code::forbidden,
      "{} is not the key of {}; {}, so copy the right one here, or check that `store` is the right one",
      box.key_file, owner, other_key_advice);
}

struct KeyHolders {
  std::vector<BoxName> same;
  std::vector<BoxName> other;
};

Result<KeyHolders> compare_with_fleet(Context& context, const std::string& fingerprint) {
  KeyHolders holders;
  for (const auto& [name, entry] : TRY(read_fleet(context)).boxes) {
    if (!entry.key_fingerprint.empty())
      (entry.key_fingerprint == fingerprint ? holders.same : holders.other).push_back(name);
  }
  return holders;
}

// Whether a store that answers, but has no Deployment object, was nevertheless created.
Result<bool> exists_without_deployment(Context& context, const BoxInfo& box) {
  // A directory store answers only if it has its marker file, so it exists.
  if (box.store.starts_with("file://") || !context.is_wired(hooks::store_prepare)) return true;
  for (const char* prefix : {keys::fleet, keys::records}) {
    if (!TRY(context.call(hooks::store_list, {"", prefix})).objects.empty()) return true;
  }
  return false;
}

Status check_exists_without_deployment(Context& context, const BoxInfo& box) {
  if (TRY(exists_without_deployment(context, box))) return {};
  return waiting(Code::not_found,
                 "there is no store at the address in `store`; check the address or, if it is new, run "
                 "`rehome store create`");
}

Status check_key(Context& context, const BoxInfo& box, const std::optional<Deployment>& deployment) {
  // A key that cannot be read is reported with the config, and the agent can do much without it.
  const Result<Key> key = Key::load(box.key_file);
  if (!key) return {};
  if (deployment)
    return deployment->key_fingerprint == key->fingerprint() ? Status()
                                                             : wrong_key(box, "the deployment in this store");
  const KeyHolders holders = TRY(compare_with_fleet(context, key->fingerprint()));
  if (holders.other.empty() || !holders.same.empty()) return {};
  return wrong_key(box, text("box {}", holders.other.front()));
}

Status check_name(Context& context, const BoxInfo& box) {
  const std::optional<DiskIdentity> identity = TRY(read_disk_identity(box));
  const std::optional<FleetEntry> entry = TRY(read_fleet_entry(context, box.name));
  if (!entry || (identity && identity->id == entry->disk)) return {};
  return name_is_taken(box.name, entry->disk);
}

// Creates the store if need be. Returns whether it did not answer before, and does now.
Result<bool> prepare_if_absent(Context& context, const std::string& url, bool must_exist) {
  const Result<std::optional<StoredBytes>> before = get_bytes(context, {url, keys::deployment});
  if (!before && must_exist) {
    return failure(
        Code::forbidden,
        "this box has used that store before, so no new one is created in its place; bring it back "
        "or, if it is lost for good, run `rehome instance rebuild-records` ({})",
        before.error());
  }
  TRY(context.call_if_wired(hooks::store_prepare, {url}));
  if (!before) TRY(get_bytes(context, {url, keys::deployment}));
  return !before;
}

// Succeeds if the store answers at all, even if only to say that the object is absent.
Status try_one_read(Context& context, const std::string& url) {
  TRY(get_bytes(context, {url, keys::deployment}));
  return {};
}

Result<StoreFindings> ask_store_for_findings(Context& context, const StoreUse& store) {
  if (!context.is_wired(hooks::store_probe)) return StoreFindings();
  Result<StoreFindings> probed = context.call(hooks::store_probe, {store.url});
  // If the config wires the other store hooks one by one, this one may be left with a plugin that does not
  // know the URL.
  if (failed_with(probed, Code::invalid))
    return StoreFindings{.notes = {text("the {} cannot probe itself: {}", store.name, probed.error())}};
  return probed;
}

// Repeats a change for as long as a store that takes one write a second to each key may turn it away.
template <class Change>
auto despite_write_limit(const Context& context, Duration patience, const Change& change) {
  for (const Deadline deadline(patience);; std::this_thread::sleep_for(100ms)) {
    auto result = change();
    const bool is_turned_away =
        failed_with(result, Code::unavailable) && result.error().outcome == Outcome::wait;
    if (!is_turned_away || deadline.passed() || context.time_left() == 0ms) return result;
  }
}

// `write_interval` is the limit that the store has declared, if any.
Result<std::vector<std::string>> try_conditions(Context& context, const std::string& url,
                                                Duration write_interval) {
  const std::string key = new_probe_key();
  // No limit on writes can affect a key's first one, so an outage is reported at once.
  Duration patience = 0ms;
  Result<std::vector<std::string>> broken =
      find_broken_conditions([&](PutCondition condition, const std::string& version) -> Result<std::string> {
        const std::string bytes = random_hex(16);
        const auto put = [&] {
          return context.call(hooks::store_put, {url, key, condition, version}, Streams::from(bytes));
        };
        return TRY(despite_write_limit(context, std::exchange(patience, 3s + write_interval), put)).version;
      });
  // A probe that stays behind does no harm.
  std::ignore = despite_write_limit(context, broken ? patience : 0ms, [&] {
    return context.call(hooks::store_remove, {url, key});
  });
  return broken;
}

}  // namespace

Result<std::vector<std::string>> create_stores(Context& context, const Config& config, LostStores lost) {
  const BoxInfo& box = config.box;
  const std::string fingerprint = TRY(Key::load(box.key_file)).fingerprint();
  const std::vector<std::string> used = TRY(read_disk_identity(box)).value_or(DiskIdentity()).stores;
  const auto prepare = [&](const std::string& url) {
    return prepare_if_absent(context, url, lost == LostStores::refuse && std::ranges::count(used, url) > 0);
  };

  std::vector<std::string> made;
  const bool is_new_directory = TRY(prepare(box.store));
  if (!TRY(read_deployment(context))) {
    if (is_new_directory || !TRY(exists_without_deployment(context, box))) made.emplace_back("store");
    TRY(check_fleet_has_one_key(context, box));
    TRY(publish_once(context, keys::control(keys::deployment), to_document(Deployment{fingerprint})));
  }
  TRY(check_key(context, box, TRY(read_deployment(context))));
  if (!box.data_store.empty() && TRY(prepare(box.data_store))) made.emplace_back("data store");
  return made;
}

Status check_store_exists(Context& context, const BoxInfo& box) {
  if (TRY(get_bytes(context, keys::control(keys::deployment)))) return {};
  return check_exists_without_deployment(context, box);
}

Status check_key_fits_store(Context& context, const BoxInfo& box) {
  const std::optional<Deployment> deployment = TRY(read_deployment(context));
  if (!deployment) TRY(check_exists_without_deployment(context, box));
  return check_key(context, box, deployment);
}

Status check_membership(Context& context, const BoxInfo& box) {
  TRY(check_key_fits_store(context, box));
  return check_name(context, box);
}

Status check_fleet_has_one_key(Context& context, const BoxInfo& box) {
  const Result<Key> key = Key::load(box.key_file);
  if (!key) return {};
  const KeyHolders holders = TRY(compare_with_fleet(context, key->fingerprint()));
  if (holders.other.empty()) return {};
  return failure(Code::forbidden,
                 "box {} last ran with another key than {}; {}, so mend the wrong one and restart its agent",
                 join(holders.other), box.key_file, other_key_advice);
}

std::vector<StoreUse> stores_of(const BoxInfo& box) {
  std::vector<StoreUse> stores{{"store", "", true}};
  if (!box.data_store.empty()) stores.push_back({"data store", box.data_store, !lease_store(box).empty()});
  return stores;
}

Result<StoreFindings> probe_store(Context& context, const StoreUse& store) {
  StoreFindings findings = TRY(ask_store_for_findings(context, store));
  if (store.needs_conditions && findings.broken_conditions.empty())
    findings.broken_conditions = TRY(try_conditions(context, store.url, findings.write_interval));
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
    // The probe of a store that needs no conditional writes yields only notes, and no app should wait long
    // for those.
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
