#include "plugins/lib/service/service_hooks.h"

#include <thread>

#include "plugins/lib/runtime/environment.h"
#include "plugins/lib/runtime/running_app.h"
#include "plugins/lib/service/lifecycle.h"
#include "plugins/lib/service/service_access.h"
#include "plugins/lib/service/service_manager.h"
#include "plugins/lib/service/systemd_unit.h"

namespace rehome::runtime {
namespace {

class RunningService final : public RunningApp {
 public:
  // Returns null if the service is not running.
  static Result<std::unique_ptr<RunningApp>> find(Call& call, const Instance& instance) {
    ServiceState state = TRY(call.state<ServiceManager>().query_state_cached(call, instance));
    std::optional<ProcessHandle> main;
    if (!state.mains.empty()) main = TRY(ProcessHandle::open(state.mains.front()));
    if (!state.running || (!state.mains.empty() && !main)) return nullptr;
    return std::make_unique<RunningService>(instance, std::move(state.mains), std::move(main));
  }
  RunningService(const Instance& instance, std::vector<ProcessId> mains, std::optional<ProcessHandle> main)
      : instance_(instance), mains_(std::move(mains)), main_(std::move(main)) {}

  bool await_exit(Duration patience) const override {
    if (main_) return main_->await_exit(patience);
    std::this_thread::sleep_for(patience);
    return false;
  }
  Result<std::vector<Process>> members() const override {
    const std::vector<ProcessId> roots = TRY(mains());
    return service_members(roots, TRY(list_processes()));
  }
  Result<AppRun> run() const override {
    AppRun found;
    found.roots = TRY(mains());
    found.control_groups = TRY(groups_made_for(found.roots));
    return found;
  }

  // The manager may listen in the app's place, or forward the port with no socket at all.
  Status expect_own_listener() const override { return {}; }

 private:
  Result<std::vector<ProcessId>> mains() const { return mains_.empty() ? likely_mains(instance_) : mains_; }

  const Instance& instance_;
  std::vector<ProcessId> mains_;
  std::optional<ProcessHandle> main_;
};

// Returns why something other than rehome could start the service, or an empty string if nothing could.
std::string why_unguarded(Call& call, const Instance& instance) {
  const ManagerCommands& commands = call.state<ServiceManager>().commands();
  if (commands.guarded.empty())
    return commands.fence.empty() ? "its runtime has no `guarded` command to tell by" : "";
  const Status guarded = run_manager_command(call, instance, "guarded", commands.guarded, call.time_left());
  if (!guarded) call.log(Level::debug, guarded.error().str());
  return guarded ? "" : guarded.error().reason;
}

// Returns why a start would fail on this box, or an empty string if no reason is known.
Result<std::string> why_cannot_start(Call& call, const Instance& instance) {
  const ManagerCommands& commands = call.state<ServiceManager>().commands();
  if (!has_service(call, instance)) return "";
  if (!commands.startable.empty()) {
    const Result<std::string> asked = output_of(call, instance, "startable", commands.startable);
    if (asked) return "";
    if (asked.error().outcome != Outcome::fail) return Failure(asked.error());
    return asked.error().reason + "; run it on this box to see what is missing";
  }
  const std::optional<SystemdUnit> unit = SystemdUnit::started_by(call, instance, commands.start);
  // A `fence` command may have masked the unit, and `unfence` will undo that.
  return unit ? unit->why_cannot_start(!commands.unfence.empty()) : "";
}

Status probe_service(Call& call, const ProbeRequest& request) {
  const std::unique_ptr<RunningApp> app = TRY(RunningService::find(call, request.instance));
  return probe_app(call, call.state<ServiceManager>().tracker(), request, app.get(), "its service's log");
}

Result<OutsideDatabases> service_outside_databases(Call& call, const InstanceRequest& request) {
  const std::unique_ptr<RunningApp> app = TRY(RunningService::find(call, request.instance));
  if (app && TRY(app->members()).empty()) {
    return failure(
        Code::invalid,
        "rehome cannot find the processes of {}, and so cannot tell which files they use; have the "
        "runtime's `status` command print their ids",
        request.instance.host);
  }
  return find_files_used(call.state<ServiceManager>().tracker(), request.instance, app.get());
}

Status observe_service(Call& call, const InstanceRequest& request) {
  const std::unique_ptr<RunningApp> app = TRY(RunningService::find(call, request.instance));
  return observe_app(call, call.state<ServiceManager>().tracker(), request.instance, app.get());
}

Status post_to_service(Call& call, const PostRequest& request) {
  const std::unique_ptr<RunningApp> app = TRY(RunningService::find(call, request.instance));
  return post_timer(call, request, app.get());
}

}  // namespace

Result<RuntimeWarnings> check_service(Call& call, const InstanceRequest& request) {
  const Instance& instance = request.instance;
  TRY(refuse_builds(instance.app));
  auto& manager = call.state<ServiceManager>();
  const ServiceState state = TRY(manager.query_state(call, instance));
  RuntimeWarnings found;
  found.unguarded = why_unguarded(call, instance);
  found.cannot_start = TRY(why_cannot_start(call, instance));
  if (const auto unit = SystemdUnit::started_by(call, instance, manager.commands().start))
    manager.note_triggers(instance.host, unit->triggers());
  found.runs_past_fence = state.running && TRY(has_stopped_and_fenced(instance));
  return found;
}

void provide_service_hooks(Provider& provider) {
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
    return Result<PortUse>(call.state<ServiceManager>().tracker().port_watches().begin_or_end(request));
  });
  provider.provide(hooks::runtime_version, version);
  provider.provide(hooks::runtime_logs, service_logs);
  provider.provide(hooks::runtime_exec, exec_in_service);
}

}  // namespace rehome::runtime
