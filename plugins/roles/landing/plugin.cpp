#include "plugins/roles/landing/checks.h"
#include "plugins/roles/landing/items.h"
#include "plugins/roles/landing/landing.h"
#include "plugins/roles/landing/memory.h"
#include "sdk/cpp/hooks/builds.h"
#include "sdk/cpp/hooks/data.h"
#include "sdk/cpp/hooks/observers.h"
#include "sdk/cpp/hooks/runtime.h"
#include "sdk/cpp/hooks/settings.h"
#include "sdk/cpp/hooks/store.h"
#include "sdk/cpp/plugin/provider.h"

namespace rehome::landing {
namespace {

void provide_item(Provider& provider, const ItemHook& hook, ItemResult (*check)(Call&, const ItemRequest&),
                  const Provider::Hooks& needs, const Provider::Hooks& can_use = {}) {
  const auto handle = [&hook, check](Call& call, const ItemRequest& given) -> ItemResult {
    if (!given.record.move) return check(call, given);
    const auto turn = TRY(call.state<MoveMemory<LandingMemory>>().try_lock(given.record.host));
    LandingMemory& memory = memory_of(call, given.record);
    memory.own_items.emplace(hook.name);
    return check(call, memory.lent != nullptr ? *memory.lent : given);
  };
  provider.provide(hook, handle, needs, can_use);
}

sdk::Plugin describe() {
  using namespace hooks;
  Provider provider("landing");
  provider.keep([](const Setup&) { return std::make_shared<MoveMemory<LandingMemory>>(); });
  Provider::Hooks needs{
      store_get,     store_put,     store_remove,   registry_row,  registry_rows, registry_release_hold,
      runtime_fence, runtime_start, runtime_status, replica_apply, archive_apply, registry_delete_if_held};
  for (const ItemHook* item : all_landing_items) needs.push_back(*item);
  provider.provide(hooks::landing, run_pass, needs,
                   {before_start, route_point, route_resume, runtime_probe, runtime_stop,
                    runtime_stop_evidence, registry_hand_over_hold, runtime_version, builds_before_exec,
                    builds_last_ran, store_list, runtime_environment, runtime_observe, runtime_watch_port,
                    replica_readers, runtime_check, archive_check_permissions});
  provider.provide(landing_check, check, {store_get, registry_rows, runtime_stop_evidence},
                   {store_put, store_list, store_remove, runtime_check, runtime_environment, runtime_version,
                    replica_readers, archive_check_permissions});

  provide_item(provider, landing_row, row,
               {registry_row, registry_ensure_row, runtime_status, runtime_fence});
  provide_item(provider, landing_warm_cache, warm_cache, {runtime_stop, runtime_stop_evidence},
               {replica_readers});
  provide_item(provider, landing_key_adoption, key_adoption, {store_get});
  provide_item(provider, landing_lease, lease, {store_get, store_put});
  provide_item(provider, landing_db, db, {store_list, replica_apply, replica_digest, replica_verify},
               {archive_apply, archive_assemble, archive_digest});
  provide_item(provider, landing_files, files,
               {store_get, replica_apply, replica_digest, replica_verify, archive_apply, archive_assemble,
                archive_digest});
  provide_item(provider, landing_config, config, {settings_render});
  provide_item(provider, landing_env, env, {runtime_environment});
  provide_item(provider, landing_env_pin, env_pin, {runtime_environment}, {before_start});
  provide_item(provider, landing_timers, timers, {store_get, registry_timers, registry_load_timers});
  provide_item(provider, landing_next_due, next_due, {registry_row, registry_set_next_due});
  provide_item(provider, landing_replication, replication, {registry_row, registry_set_replication});
  provide_item(provider, landing_release, release, {runtime_version}, {builds_expect, builds_adopt});
  return provider.plugin();
}

}  // namespace
}  // namespace rehome::landing

REHOME_EXPORT_PLUGIN(rehome::landing::describe)
