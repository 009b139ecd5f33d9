// The plugin store-s3, which provides the store hooks for s3:// URLs.
#include "plugins/lib/store/store_contract.h"
#include "plugins/stores/store-s3/store.h"
#include "sdk/cpp/hooks/seams.h"
#include "sdk/cpp/plugin/provider.h"

namespace rehome::s3 {
namespace {

struct Stores {
  explicit Stores(Settings given) : settings(std::move(given)) {}

  Settings settings;
  Mutex mutex;
  std::map<std::string, Store> by_url GUARDED_BY(mutex);
};

Result<Store*> store_at(const Call& call, const std::string& given) {
  const std::string& url = given.empty() ? call.box().store : given;
  auto& stores = call.state<Stores>();
  const Lock lock(stores.mutex);
  if (const auto known = stores.by_url.find(url); known != stores.by_url.end()) return &known->second;
  const Location location = TRY(Location::parse(url));
  return &stores.by_url.try_emplace(url, location, stores.settings.access_to(location)).first->second;
}

// Only checks the URL. A prefix need not be created, and rehome never creates a bucket: a mistyped name must
// not become one.
Status prepare(Call& call, const StoreAddress& address) {
  TRY(store_at(call, address.store));
  return {};
}

Result<StoreFindings> probe(Call& call, const StoreAddress& address) {
  return TRY(store_at(call, address.store))
      ->probe(call, address.store.empty() ? Purpose::swaps : Purpose::bulk_data);
}

Result<ObjectVersion> get(Call& call, const ObjectAddress& address) {
  TRY(check_key(address.key));
  std::string version = TRY(TRY(store_at(call, address.store))->get(call, address.key, call.streams()));
  if (version.empty()) return failure(Code::not_found, "the store has no {}", address.key);
  return ObjectVersion{std::move(version)};
}

Result<ObjectVersion> put(Call& call, const PutRequest& request) {
  TRY(check_key(request.key));
  Store& store = *TRY(store_at(call, request.store));
  const Path& data_dir = call.box().data_dir;
  const Path spill_dir = is_present(data_dir).value_or(false) ? data_dir : "/var/tmp";
  const Payload payload = TRY(Payload::gather(call, call.streams(), spill_dir));
  std::string version = TRY(store.put(call, request, payload));
  return ObjectVersion{std::move(version)};
}

Result<Listing> list(Call& call, const ListRequest& request) {
  TRY(check_prefix(request.prefix));
  return list_objects(call, TRY(store_at(call, request.store))->bucket(), request.prefix);
}

Status remove(Call& call, const ObjectAddress& address) {
  TRY(check_key(address.key));
  return TRY(store_at(call, address.store))->remove(call, address.key);
}

Result<ObjectVersion> wait(Call& call, const WaitRequest& request) {
  TRY(check_key(request.key));
  std::string version = TRY(TRY(store_at(call, request.store))->wait(call, request, call.streams()));
  return ObjectVersion{std::move(version)};
}

sdk::Plugin describe() {
  Provider provider("store-s3");
  provider.config_schema(config_schema());
  provider.keep([](const Setup& setup) -> Result<std::shared_ptr<void>> {
    return std::make_shared<Stores>(TRY(Settings::parse(setup.config)));
  });
  // Requests are dated by the box's clock.
  const Provider::Hooks can_use{hooks::clock};
  provider.provide(hooks::store_prepare, prepare);
  provider.provide(hooks::store_probe, probe, {}, can_use);
  provider.provide(hooks::store_get, get, {}, can_use);
  provider.provide(hooks::store_put, put, {}, can_use);
  provider.provide(hooks::store_list, list, {}, can_use);
  provider.provide(hooks::store_remove, remove, {}, can_use);
  provider.provide(hooks::store_wait, wait, {}, can_use);
  return provider.plugin();
}

}  // namespace
}  // namespace rehome::s3

REHOME_EXPORT_PLUGIN(rehome::s3::describe)
