// runtime-process: runs each instance as a tree of plain processes, under a supervisor that outlives the
// agent. This file has the hooks that query a running app, and lifecycle.h those that start and stop it.
#include "plugins/lib/process/open_files.h"
#include "plugins/lib/runtime/environment.h"
#include "plugins/lib/runtime/listening.h"
#include "plugins/lib/runtime/running_app.h"
#include "plugins/runtimes/runtime-process/lifecycle.h"
#include "sdk/cpp/hooks/seams.h"
#include "sdk/cpp/plugin/provider.h"

namespace rehome::runtime {
namespace {

class RunningTree final : public RunningApp {
 public:
  // Returns null if the app is not running.
  static Result<std::unique_ptr<RunningApp>> find(const Instance& instance) {
    std::optional<Tree> tree = TRY(last_tree(instance));
    if (!tree) return nullptr;
    std::optional<ProcessHandle> main = TRY(ProcessHandle::open(tree->main));
    if (!main) return nullptr;
    return std::make_unique<RunningTree>(std::move(*tree), std::move(*main), instance.port);
  }
  RunningTree(Tree tree, ProcessHandle main, int64_t port)
      : tree_(std::move(tree)), main_(std::move(main)), port_(port) {}

  bool await_exit(Duration patience) const override { return main_.await_exit(patience); }
  Result<std::vector<Process>> members() const override { return descendants_in(tree_); }

  Result<AppRun> run() const override { return run_of(tree_); }

  // Succeeds when in doubt: if the kernel has no socket diagnostics, or some of the app's descriptors cannot
  // be seen.
  Status expect_own_listener() const override {
    const std::optional<std::set<std::string>> sockets = loopback_listeners(port_);
    if (!sockets) return {};
    if (sockets->empty()) return waiting(Code::unavailable, "nothing listens on 127.0.0.1:{}", port_);
    bool has_hidden_member = false;
    for (const Process& member : TRY(descendants_in(tree_))) {
      const auto descriptors = TRY(descriptors_of(member));
      if (!descriptors) {
        if (TRY(is_alive(member.id))) has_hidden_member = true;
        continue;
      }
      for (const Descriptor& descriptor : *descriptors) {
        if (sockets->contains(descriptor.target)) return {};
      }
    }
    if (has_hidden_member) return {};
    return waiting(Code::conflict, "a process that is not the app's listens on port {}", port_);
  }

 private:
  Tree tree_;
  ProcessHandle main_;
  int64_t port_;
};

Status probe(Call& call, ProbeRequest request) {
  if (!request.instance.app.health.command.empty())
    request.instance = TRY(as_it_runs(call, request.instance));
  const std::unique_ptr<RunningApp> app = TRY(RunningTree::find(request.instance));
  return probe_app(call, call.state<FileUseTracker>(), request, app.get(),
                   log_file(request.instance).native());
}

Status observe(Call& call, const InstanceRequest& request) {
  const std::unique_ptr<RunningApp> app = TRY(RunningTree::find(request.instance));
  return observe_app(call, call.state<FileUseTracker>(), request.instance, app.get());
}

Result<OutsideDatabases> outside_databases(Call& call, const InstanceRequest& request) {
  const std::unique_ptr<RunningApp> app = TRY(RunningTree::find(request.instance));
  return find_files_used(call.state<FileUseTracker>(), request.instance, app.get());
}

Status post(Call& call, const PostRequest& request) {
  const std::unique_ptr<RunningApp> app = TRY(RunningTree::find(request.instance));
  return post_timer(call, request, app.get());
}

Result<BuildName> version_as_it_runs(Call& call, const InstanceRequest& request) {
  if (request.instance.app.version.empty()) return BuildName();
  return version(call, {TRY(as_it_runs(call, request.instance))});
}

Result<RuntimeWarnings> check(Call& call, const InstanceRequest& request) {
  const Instance& instance = request.instance;
  RuntimeWarnings found;
  if (std::string warning = control_groups(call).warning_about(instance.app); !warning.empty())
    found.warnings.push_back(std::move(warning));
  if (instance.app.user_per_instance && !TRY(as_it_runs(call, instance)).app.user_per_instance) {
    found.warnings.push_back(
        text("{0} still runs as a shared user; it gets its own with `rehome instance restart {0}`",
             instance.host));
  }
  return found;
}

constexpr const char* schema = R"({
  "type": "object", "additionalProperties": false,
  "properties": {
    "cgroup": {"type": "string", "pattern": "^/",
               "description": "The cgroup v2 directory below which instances with `limits` get their groups."}
  }
})";

Result<std::shared_ptr<void>> make_state(const Setup& setup) {
  const Path parent = Path(setup.config["cgroup"].as_string()).lexically_normal();
  return std::shared_ptr<FileUseTracker>(
      std::make_shared<ProcessRuntime>(parent.has_filename() ? parent : parent.parent_path()));
}

sdk::Plugin describe() {
  Provider provider("runtime-process");
  provider.config_schema(schema);
  provider.keep(make_state);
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
    return Result<PortUse>(call.state<FileUseTracker>().port_watches().begin_or_end(request));
  });
  provider.provide(hooks::runtime_version, version_as_it_runs);
  provider.provide(hooks::runtime_check, check);
  provider.provide(hooks::runtime_logs, [](Call&, const LogRequest& request) {
    return Result<LogSource>({.file = log_file(request.instance)});
  });
  provider.provide(hooks::runtime_exec, exec);
  return provider.plugin();
}

}  // namespace
}  // namespace rehome::runtime

REHOME_EXPORT_PLUGIN(rehome::runtime::describe)
