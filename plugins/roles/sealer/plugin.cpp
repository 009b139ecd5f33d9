// The sealer plugin: the hook that it provides, and those that it calls.
#include "plugins/roles/sealer/sealer.h"
#include "sdk/cpp/hooks/builds.h"
#include "sdk/cpp/hooks/data.h"
#include "sdk/cpp/hooks/registry.h"
#include "sdk/cpp/hooks/runtime.h"
#include "sdk/cpp/hooks/settings.h"
#include "sdk/cpp/hooks/store.h"
#include "sdk/cpp/plugin/provider.h"

namespace rehome::sealer {
namespace {

sdk::Plugin describe() {
  using namespace hooks;
  Provider provider("sealer");
  provider.keep([](const Setup&) { return std::make_shared<MoveMemory<SealerMemory>>(); });
  provider.provide(
      hooks::sealer, run_pass,
      {store_get, store_put, store_list, store_remove, registry_row, registry_timers, runtime_status,
       runtime_stop_evidence, runtime_environment, runtime_version, replica_checkpoint, replica_send,
       replica_digest, archive_survey, archive_send, archive_digest},
      {settings_render, replica_readers, replica_unfollow, builds_carry});
  return provider.plugin();
}

}  // namespace
}  // namespace rehome::sealer

REHOME_EXPORT_PLUGIN(rehome::sealer::describe)
