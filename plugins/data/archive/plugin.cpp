// The archive: moves everything in an instance's directory but the content of its databases.
#include "plugins/data/archive/handlers.h"
#include "plugins/data/archive/plugin_state.h"
#include "sdk/cpp/hooks/seams.h"
#include "sdk/cpp/hooks/store.h"
#include "sdk/cpp/plugin/provider.h"

namespace rehome::archiving {
namespace {

sdk::Plugin describe() {
  Provider provider("archive");
  provider.keep([](const Setup&) { return std::make_shared<PluginState>(); });
  provider.provide(hooks::archive_survey, survey);
  provider.provide(hooks::archive_send, send, {hooks::store_put}, {hooks::progress, hooks::fault});
  provider.provide(hooks::archive_apply, apply, {hooks::store_get}, {hooks::progress, hooks::fault});
  provider.provide(hooks::archive_patch, patch, {hooks::store_get}, {hooks::progress, hooks::fault});
  provider.provide(hooks::archive_assemble, assemble, {}, {hooks::fault});
  provider.provide(hooks::archive_check_permissions, check_permissions);
  provider.provide(hooks::archive_digest, digest, {}, {hooks::progress});
  provider.provide(hooks::archive_copy, copy, {}, {hooks::replica_checkpoint, hooks::fault});
  return provider.plugin();
}

}  // namespace
}  // namespace rehome::archiving

REHOME_EXPORT_PLUGIN(rehome::archiving::describe)
