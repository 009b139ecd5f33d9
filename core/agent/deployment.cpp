#include "core/agent/deployment.h"

#include <algorithm>

#include "core/agent/identity.h"
#include "core/protocol/evidence.h"
#include "sdk/internal/store/fleet_entries.h"
#include "sdk/internal/store/keys.h"
#include "sdk/internal/store/objects.h"

namespace rehome {
namespace {

// Stores that early releases created have none.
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

// For a store that has answered, and has no Deployment.
Result<bool> exists_without_deployment(Context& context, const BoxInfo& box) {
  // A directory has a marker of its own, without which it does not answer.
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

// Says whether the store did not answer before, and does now.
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

}  // namespace rehome
