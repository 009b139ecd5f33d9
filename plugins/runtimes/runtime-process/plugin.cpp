// Runs each instance as a tree of plain processes, under a supervisor that outlives the agent.
#include "plugins/lib/runtime/environment.h"
#include "plugins/runtimes/runtime-process/lifecycle.h"
#include "plugins/runtimes/runtime-process/observing.h"
#include "sdk/cpp/hooks/seams.h"
#include "sdk/cpp/plugin/provider.h"

namespace rehome::runtime {
namespace {

sdk::Plugin describe() {
  Provider provider("runtime-process");
  provider.keep([](const Setup&) { return std::make_shared<Observer>(); });
  provider.provide(hooks::runtime_start, start, {}, {hooks::fault});
  provider.provide(hooks::runtime_stop, stop);
  provider.provide(hooks::runtime_status, status);
  provider.provide(hooks::runtime_fence, fence);
  provider.provide(hooks::runtime_stop_evidence, stop_evidence);
  provider.provide(hooks::runtime_outside_databases, outside_databases);
  provider.provide(hooks::runtime_observe, observe);
  provider.provide(hooks::runtime_probe, probe);
  provider.provide(hooks::runtime_environment, environment);
  provider.provide(hooks::runtime_post, post);
  provider.provide(hooks::runtime_watch_port, [](Call& call, const PortWatchRequest& request) {
    return Result<PortUse>(call.state<Observer>().port_watches().begin_or_end(request));
  });
  provider.provide(hooks::runtime_version, version);
  provider.provide(hooks::runtime_check,
                   [](Call&, const InstanceRequest&) { return Result<RuntimeWarnings>(); });
  return provider.plugin();
}

}  // namespace
}  // namespace rehome::runtime

REHOME_EXPORT_PLUGIN(rehome::runtime::describe)
