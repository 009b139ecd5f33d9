// Runs each instance through configured commands, as a service of systemd, Docker or the like.
#include "plugins/lib/runtime/environment.h"
#include "plugins/runtimes/runtime-command/lifecycle.h"
#include "plugins/runtimes/runtime-command/manager.h"
#include "plugins/runtimes/runtime-command/observing.h"
#include "sdk/cpp/plugin/provider.h"

namespace rehome::runtime {
namespace {

constexpr const char* schema = R"({
  "type": "object", "additionalProperties": false, "required": ["start", "stop", "status"],
  "properties": {
    "start": {"type": "array", "minItems": 1, "items": {"type": "string"}, "description": "Starts the service."},
    "stop": {"type": "array", "minItems": 1, "items": {"type": "string"}, "description": "Stops it."},
    "status": {"type": "array", "minItems": 1, "items": {"type": "string"},
               "description": "Prints the ids of its main processes; 0 or exit status 3 when it does not run."},
    "fence": {"type": "array", "minItems": 1, "items": {"type": "string"},
              "description": "Keeps its manager from starting it, for good."},
    "unfence": {"type": "array", "minItems": 1, "items": {"type": "string"}, "description": "Undoes that."},
    "guarded": {"type": "array", "minItems": 1, "items": {"type": "string"},
                "description": "Exits with 0 if it cannot start unless rehome allows that."},
    "startable": {"type": "array", "minItems": 1, "items": {"type": "string"},
                  "description": "Exits with 0 if this box has all that a start needs, the data aside."}
  }
})";

Result<std::shared_ptr<void>> start(const Setup& setup) {
  return std::make_shared<Manager>(TRY(decode<ManagerCommands>(setup.config)));
}

sdk::Plugin describe() {
  Provider provider("runtime-command");
  provider.config_schema(schema);
  provider.keep(start);
  provider.provide(hooks::runtime_start, start_service);
  provider.provide(hooks::runtime_stop, stop_service);
  provider.provide(hooks::runtime_status, service_status);
  provider.provide(hooks::runtime_fence, fence_service);
  provider.provide(hooks::runtime_stop_evidence, service_evidence);
  provider.provide(hooks::runtime_outside_databases, service_outside_databases);
  provider.provide(hooks::runtime_observe, observe_service);
  provider.provide(hooks::runtime_probe, probe_service);
  provider.provide(hooks::runtime_environment, environment);
  provider.provide(hooks::runtime_post, post_to_service);
  provider.provide(hooks::runtime_watch_port, [](Call& call, const PortWatchRequest& request) {
    return Result<PortUse>(call.state<Manager>().observer().port_watches().begin_or_end(request));
  });
  provider.provide(hooks::runtime_version, version);
  provider.provide(hooks::runtime_check, check_service);
  return provider.plugin();
}

}  // namespace
}  // namespace rehome::runtime

REHOME_EXPORT_PLUGIN(rehome::runtime::describe)
