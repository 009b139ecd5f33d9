// The evictor plugin: puts a sleeping instance into the data store, deletes its local data, and restores it.
// docs/eviction.md describes the behaviour, and core/agent/eviction.cpp has the order of the steps.
#include "plugins/features/evictor/evictor.h"
#include "sdk/cpp/plugin/provider.h"

namespace rehome::evicting {
namespace {

sdk::Plugin describe() {
  using namespace hooks;
  Provider provider("evictor");
  provider.provide(eviction_check, check_directory,
                   {runtime_stop_evidence, archive_survey, replica_checkpoint},
                   {runtime_outside_databases, replica_readers});
  provider.provide(eviction_store, store_and_verify,
                   {store_get, store_put, store_list, store_remove, registry_row, registry_timers,
                    runtime_environment, runtime_version, replica_send, replica_apply, replica_digest,
                    archive_survey, archive_send, archive_apply, archive_assemble, archive_digest},
                   {registry_build_copy});
  provider.provide(eviction_vacate, vacate_directory);
  provider.provide(eviction_clear, clear_vacated, {store_get, store_list});
  provider.provide(
      eviction_describe, describe_again,
      {store_get, store_put, registry_row, registry_timers, runtime_environment, runtime_version},
      {registry_build_copy});
  provider.provide(eviction_restore, restore_directory,
                   {store_get, runtime_stop_evidence, replica_apply, replica_digest, archive_apply,
                    archive_assemble, archive_digest},
                   {replica_readers});
  provider.provide(eviction_drop, drop_unused, {store_list, store_remove});
  return provider.plugin();
}

}  // namespace
}  // namespace rehome::evicting

REHOME_EXPORT_PLUGIN(rehome::evicting::describe)
