// A runtime that starts each app through a launcher, such as nice, taskset or a sandbox. The launcher must
// exec the app, or stay its parent.
//
// The bundled runtime still supervises the processes, keeps the fence and proves the stop. To take one of
// those over, provide its hook here. The SDK's hooks/runtime.h has the contracts.
#include <unistd.h>

#include "rehome/typed.hpp"

namespace {

using namespace rehome;

constexpr const char* schema = R"({
  "type": "object", "additionalProperties": false,
  "properties": {
    "launcher": {"type": "array", "minItems": 1, "items": {"type": "string"},
                 "default": ["/usr/bin/nice", "-n", "5"], "description": "Goes before the app's command."}
  }
})";

struct Settings {
  std::vector<std::string> launcher;
  REHOME_FIELDS(launcher)
};

Result<std::shared_ptr<void>> read_settings(const Setup& setup) {
  const Settings settings = TRY(decode<Settings>(setup.config));
  if (settings.launcher.empty() || !settings.launcher.front().starts_with('/'))
    return failure(Code::invalid, "`launcher` must begin with a program's absolute path");
  return std::make_shared<Settings>(settings);
}

Result<RunState> start_app(Call& call, InstanceRequest request,
                           const Next<Hook<InstanceRequest, RunState>>& next) {
  const std::vector<std::string>& launcher = call.state<Settings>().launcher;
  std::vector<std::string>& command = request.instance.app.command;
  // An app that a service manager runs has no command.
  if (!command.empty()) command.insert(command.begin(), launcher.begin(), launcher.end());
  return next(request);
}

// A move asks this of its target before it stops the app.
Result<RuntimeWarnings> check(Call& call, const InstanceRequest& request,
                              const Next<Hook<InstanceRequest, RuntimeWarnings>>& next) {
  RuntimeWarnings found = TRY(next(request));
  const std::string& program = call.state<Settings>().launcher.front();
  if (!request.instance.app.command.empty() && ::access(program.c_str(), X_OK) != 0)
    found.cannot_start = text("the launcher {} cannot be run; install it", program);
  return found;
}

sdk::Plugin describe() {
  Provider provider("my-runtime", "0.1.0");
  provider.config_schema(schema);
  provider.keep(read_settings);
  wrap(provider, hooks::runtime_start, start_app);
  wrap(provider, hooks::runtime_check, check);
  for (const HookInfo& hook : Provider::Hooks{
           hooks::runtime_stop, hooks::runtime_status, hooks::runtime_fence, hooks::runtime_stop_evidence,
           hooks::runtime_outside_databases, hooks::runtime_observe, hooks::runtime_probe,
           hooks::runtime_environment, hooks::runtime_post, hooks::runtime_watch_port, hooks::runtime_version,
           hooks::runtime_logs, hooks::runtime_exec})
    pass_on(provider, hook);
  return provider.plugin();
}

}  // namespace

REHOME_EXPORT_PLUGIN(describe)
