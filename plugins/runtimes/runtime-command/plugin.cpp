// runtime-command: runs each instance as a service of systemd, Docker or the like, through configured
// commands.
#include "plugins/lib/service/service_hooks.h"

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
                  "description": "Exits with 0 if this box has all that a start needs, the data aside."},
    "logs": {"type": "array", "minItems": 1, "items": {"type": "string"},
             "description": "Prints the last {lines} lines of its log. To follow that, --follow is added."},
    "exec": {"type": "array", "minItems": 1, "items": {"type": "string"},
             "description": "Runs the words that are added to it as a command inside the service."}
  }
})";

Result<std::shared_ptr<void>> start(const Setup& setup) {
  return std::make_shared<ServiceManager>(TRY(decode<ManagerCommands>(setup.config)));
}

sdk::Plugin describe() {
  Provider provider("runtime-command");
  provider.config_schema(schema);
  provider.keep(start);
  provide_service_hooks(provider);
  provider.provide(hooks::runtime_check, check_service);
  return provider.plugin();
}

}  // namespace
}  // namespace rehome::runtime

REHOME_EXPORT_PLUGIN(rehome::runtime::describe)
