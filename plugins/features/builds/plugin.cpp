// The builds plugin: decides which published program an instance runs, so that an old program never opens
// newer data. docs/builds.md has the rules, and handlers.h is the place to start reading.
#include "plugins/features/builds/handlers.h"
#include "sdk/cpp/hooks/data.h"
#include "sdk/cpp/hooks/registry.h"
#include "sdk/cpp/hooks/routes.h"
#include "sdk/cpp/hooks/runtime.h"
#include "sdk/cpp/plugin/provider.h"
#include "sdk/internal/crypto/key.h"

namespace rehome::builds {
namespace {

constexpr const char* schema = R"({
  "type": "object", "additionalProperties": false,
  "properties": {
    "refresh_budget": {"type": "string", "description": "How long one pass may spend on reading build states."}
  }
})";

Result<std::shared_ptr<void>> start(const Setup& setup) {
  auto state = std::make_shared<PluginState>();
  if (const Value* budget = setup.config.find("refresh_budget"))
    state->refresh_budget = TRY(parse_duration(budget->as_string()));
  return state;
}

Result<PublishedBuild> publish(Call& call, const PublishRequest& request) {
  const Key key = TRY(load_box_key(call.box()));
  return Catalogue(call, key).publish(request, call.box().reserve_bytes);
}

Status promote(Call& call, const PromoteRequest& request) {
  const Key key = TRY(load_box_key(call.box()));
  return Catalogue(call, key).promote(request);
}

sdk::Plugin describe() {
  using namespace hooks;
  Provider provider("builds");
  provider.config_schema(schema);
  provider.keep(start);
  const auto with_state = [](Provider::Hooks more) {
    more.insert(more.end(), {store_get, store_put, registry_build_copy, registry_set_build_copy});
    return more;
  };
  provider.provide(builds_before_exec, before_exec, with_state({builds_refresh}));
  provider.provide(builds_before_wake, before_wake, {registry_build_copy, registry_set_build_copy});
  provider.provide(builds_last_ran, last_ran, {registry_build_copy});
  provider.provide(builds_refresh, refresh, with_state({}));
  provider.provide(builds_carry, carry, with_state({registry_row}));
  provider.provide(builds_expect, expect, {store_get});
  provider.provide(builds_adopt, adopt, with_state({}));
  provider.provide(builds_install, install, with_state({store_list, registry_row, registry_rows}));
  provider.provide(builds_publish, publish, {store_get, store_put, store_list, store_remove});
  provider.provide(builds_promote, promote, {store_get, store_put, store_list});
  provider.provide(builds_wish, apply_command, {store_get, store_put, store_list});
  provider.provide(builds_list, list, {store_get, store_list});
  provider.provide(builds_upgrade, upgrade,
                   with_state({registry_row, registry_hold, registry_release_hold, runtime_start,
                               runtime_stop, runtime_status, runtime_fence, runtime_stop_evidence,
                               runtime_probe, archive_survey, archive_copy}),
                   {runtime_watch_port, replica_readers, replica_unfollow, route_pause, route_resume,
                    route_stand_in, route_claim_port});
  return provider.plugin();
}

}  // namespace
}  // namespace rehome::builds

REHOME_EXPORT_PLUGIN(rehome::builds::describe)
