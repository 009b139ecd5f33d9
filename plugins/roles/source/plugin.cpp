// The source plugin: the hooks that it provides, and those that it calls.
#include "plugins/lib/role/route_checks.h"
#include "plugins/roles/source/checks.h"
#include "plugins/roles/source/source.h"
#include "sdk/cpp/hooks/data.h"
#include "sdk/cpp/hooks/registry.h"
#include "sdk/cpp/hooks/routes.h"
#include "sdk/cpp/hooks/runtime.h"
#include "sdk/cpp/hooks/settings.h"
#include "sdk/cpp/hooks/store.h"
#include "sdk/cpp/plugin/provider.h"

namespace rehome::source {
namespace {

sdk::Plugin describe() {
  using namespace hooks;
  Provider provider("source");
  provider.keep([](const Setup&) { return std::make_shared<RouteChecks>(); });
  provider.provide(
      hooks::source, run_pass,
      {registry_row, registry_rows, registry_timers, registry_ensure_row, registry_release_hold,
       registry_delete_if_held, runtime_status, runtime_fence, runtime_stop, runtime_stop_evidence,
       runtime_start, runtime_environment, archive_survey, store_get, store_put},
      {runtime_outside_databases, runtime_version, runtime_check, store_list, store_remove, before_cut,
       after_stop, route_pause, route_point, route_resume, route_check, route_stand_in, replica_readers,
       registry_hand_over_hold, settings_read});
  provider.provide(source_check, check,
                   {registry_timers, runtime_status, runtime_stop_evidence, runtime_environment,
                    archive_survey, store_get, store_put},
                   {runtime_outside_databases, runtime_version, runtime_check, store_list, store_remove,
                    replica_readers, settings_read, route_check});
  return provider.plugin();
}

}  // namespace
}  // namespace rehome::source

REHOME_EXPORT_PLUGIN(rehome::source::describe)
