// The rollback plugin: the hook that it provides, and those that it calls.
#include "plugins/roles/rollback/rollback.h"
#include "sdk/cpp/hooks/builds.h"
#include "sdk/cpp/hooks/data.h"
#include "sdk/cpp/hooks/registry.h"
#include "sdk/cpp/hooks/routes.h"
#include "sdk/cpp/hooks/settings.h"
#include "sdk/cpp/hooks/store.h"
#include "sdk/cpp/plugin/provider.h"

namespace rehome::rollback {
namespace {

sdk::Plugin describe() {
  using namespace hooks;
  Provider provider("rollback");
  Provider::Hooks needs{store_get,
                        store_put,
                        store_list,
                        store_remove,
                        registry_row,
                        registry_ensure_row,
                        registry_hand_over_hold,
                        registry_release_hold,
                        registry_delete_if_held,
                        registry_timers,
                        runtime_status,
                        runtime_fence,
                        runtime_start,
                        runtime_stop,
                        runtime_stop_evidence,
                        runtime_probe,
                        replica_checkpoint,
                        replica_digest,
                        replica_send,
                        replica_patch,
                        replica_verify,
                        archive_patch,
                        archive_survey,
                        archive_digest,
                        archive_send};
  for (const ItemHook* item : directory_items) needs.push_back(*item);
  for (const ItemHook* item : schedule_items()) needs.push_back(*item);
  provider.provide(hooks::rollback, run_pass, needs,
                   {replica_readers, before_start, route_pause, route_point, route_resume, route_claim_port,
                    route_stand_in, runtime_version, builds_carry, builds_adopt, builds_before_exec,
                    builds_last_ran, runtime_environment, runtime_watch_port, settings_render});
  return provider.plugin();
}

}  // namespace
}  // namespace rehome::rollback

REHOME_EXPORT_PLUGIN(rehome::rollback::describe)
