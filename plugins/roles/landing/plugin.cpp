// The landing plugin: the hooks that it provides, and those that it calls.
#include "plugins/roles/landing/checks.h"
#include "plugins/roles/landing/items.h"
#include "plugins/roles/landing/landing.h"
#include "plugins/roles/landing/memory.h"
#include "sdk/cpp/hooks/builds.h"
#include "sdk/cpp/hooks/data.h"
#include "sdk/cpp/hooks/routes.h"
#include "sdk/cpp/hooks/runtime.h"
#include "sdk/cpp/hooks/settings.h"
#include "sdk/cpp/hooks/sleep.h"
#include "sdk/cpp/hooks/store.h"
#include "sdk/cpp/plugin/provider.h"

namespace rehome::landing {
namespace {

sdk::Plugin describe() {
  using namespace hooks;
  Provider provider("landing");
  provider.keep([](const Setup&) { return std::make_shared<LandingState>(); });
  Provider::Hooks needs{
      store_get,     store_put,     store_remove,   registry_row,  registry_rows, registry_release_hold,
      runtime_fence, runtime_start, runtime_status, replica_apply, archive_apply, registry_delete_if_held};
  for (const ItemHook* item : all_landing_items) needs.push_back(*item);
  provider.provide(hooks::landing, run_pass, needs, {before_start,          before_open,
                                                     route_point,           route_resume,
                                                     route_check,           route_claim_port,
                                                     route_status,          route_doze,
                                                     runtime_probe,         runtime_stop,
                                                     runtime_stop_evidence, registry_hand_over_hold,
                                                     runtime_version,       builds_before_exec,
                                                     builds_last_ran,       store_list,
                                                     runtime_environment,   runtime_observe,
                                                     runtime_watch_port,    replica_readers,
                                                     runtime_check,         archive_check_permissions});
  provider.provide(landing_check, check, {store_get, registry_row, registry_rows, runtime_stop_evidence},
                   {store_put, store_list, store_remove, runtime_check, runtime_environment, runtime_version,
                    replica_readers, archive_check_permissions, route_check, route_status});

  provide_items(provider);
  return provider.plugin();
}

}  // namespace
}  // namespace rehome::landing

REHOME_EXPORT_PLUGIN(rehome::landing::describe)
