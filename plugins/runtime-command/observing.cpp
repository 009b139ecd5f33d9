#include "plugins/runtime-command/observing.h"

#include <thread>

#include "plugins/runtime-command/lifecycle.h"
#include "plugins/runtime-command/manager.h"
#include "plugins/runtime-command/members.h"

namespace rehome::runtime {
namespace {

class RunningService final : public RunningApp {
 public:
  // Null when the service does not run.
  static Result<std::unique_ptr<RunningApp>> find(Call& call, const Instance& instance) {
    ServiceState state = TRY(call.state<Manager>().glance(call, instance));
    std::optional<ProcessHandle> main;
    if (!state.mains.empty()) main = TRY(ProcessHandle::open(state.mains.front()));
    if (!state.running || (!state.mains.empty() && !main)) return nullptr;
    return std::make_unique<RunningService>(std::move(state.mains), std::move(main));
  }
  RunningService(std::vector<ProcessId> mains, std::optional<ProcessHandle> main)
      : mains_(std::move(mains)), main_(std::move(main)) {}

  bool await_exit(Duration patience) const override {
    if (main_) return main_->await_exit(patience);
    std::this_thread::sleep_for(patience);
    return false;
  }
  Result<std::vector<Process>> members() const override {
    return service_members(mains_, TRY(list_processes()));
  }
  // The manager may listen in the app's place, or forward the port with no socket at all.
  Status expect_own_listener() const override { return {}; }

 private:
  std::vector<ProcessId> mains_;
  std::optional<ProcessHandle> main_;
};

// Empty when nothing but rehome can start the service.
std::string why_unguarded(Call& call, const Instance& instance) {
  const ManagerCommands& commands = call.state<Manager>().commands();
  if (commands.guarded.empty())
    return commands.fence.empty() ? "its runtime has no `guarded` command to tell by" : "";
  const Status guarded = run_for(call, instance, "guarded", commands.guarded, call.time_left());
  return guarded ? "" : guarded.error().str();
}

}  // namespace

Status probe_service(Call& call, const ProbeRequest& request) {
  const std::unique_ptr<RunningApp> app = TRY(RunningService::find(call, request.instance));
  return probe_app(call, request, app.get(), "its service's log");
}

Result<OutsideDatabases> service_outside_databases(Call& call, const InstanceRequest& request) {
  const std::unique_ptr<RunningApp> app = TRY(RunningService::find(call, request.instance));
  if (!app) return OutsideDatabases();
  return databases_outside(request.instance, TRY(app->members()));
}

Status post_to_service(Call& call, const PostRequest& request) {
  const std::unique_ptr<RunningApp> app = TRY(RunningService::find(call, request.instance));
  return post_timer(call, request, app.get());
}

Result<RuntimeWarnings> check_service(Call& call, const InstanceRequest& request) {
  const Instance& instance = request.instance;
  TRY(refuse_builds(instance.app));
  const ServiceState state = TRY(call.state<Manager>().ask(call, instance));
  RuntimeWarnings found;
  if (const std::string why = why_unguarded(call, instance); !why.empty()) {
    found.warnings.push_back(text(
        "the guard of {0} seems to be missing ({1}), so after a reboot it could run on two boxes; have its "
        "service run `rehome guard {0}` before each start, as ExecCondition= does",
        instance.host, why));
  }
  if (state.running && state.mains.empty()) {
    found.warnings.push_back(
        text("the runtime's `status` command prints no process id for {}, so a database that it "
             "has open outside its directory goes unnoticed",
             instance.host));
  }
  return found;
}

}  // namespace rehome::runtime
