#include "plugins/runtimes/runtime-process/lifecycle.h"

#include <algorithm>
#include <climits>
#include <csignal>

#include "plugins/lib/runtime/environment.h"
#include "plugins/lib/runtime/evidence.h"
#include "plugins/runtimes/runtime-process/launch.h"
#include "plugins/runtimes/runtime-process/observing.h"

namespace rehome::runtime {
namespace {

// An exit ends each wait at once. This only bounds how late a cancellation or a new process is noticed.
constexpr Duration look_interval = 10ms;
constexpr Duration supervisor_allowance = 1s;
constexpr Duration kill_allowance = 5s;

// The supervisor sees the stop through even if this process dies, and exits when it has no child left.
Status end_through_supervisor(const Context& context, const Tree& tree, Duration grace) {
  const std::optional<ProcessHandle> supervisor = TRY(ProcessHandle::open(tree.supervisor));
  if (!supervisor) return {};
  supervisor->signal(SIGTERM, static_cast<int>(std::min<int64_t>(grace.count(), INT_MAX)));
  supervisor->signal(SIGCONT);
  const Deadline deadline(grace + supervisor_allowance);
  while (!supervisor->await_exit(look_interval) && !deadline.passed()) TRY(context.carry_on());
  return {};
}

Status end_orphans(const Context& context, const Instance& instance, const Tree& tree, Duration grace) {
  Ending ending(tree, grace);
  const Deadline deadline(grace + kill_allowance);
  while (true) {
    std::vector<Process> left = TRY(ending.advance());
    // One look can miss a process that forks and exits while /proc is listed.
    if (left.empty()) left = TRY(ending.advance());
    if (left.empty()) return {};
    if (deadline.passed()) {
      return waiting(
          Code::unavailable,
          "process {} of {} has outlived SIGKILL; see whether a disk hangs or it is another user's",
          left.front().id.pid, instance.host);
    }
    TRY(context.carry_on());
    if (const auto handle = TRY(ProcessHandle::open(left.front().id))) handle->await_exit(look_interval);
  }
}

Status end_last_tree(const Context& context, const Instance& instance) {
  const std::optional<Tree> tree = TRY(last_tree(instance));
  if (!tree) return {};
  const Deadline grace(instance.app.stop_timeout);
  TRY(end_through_supervisor(context, *tree, grace.left()));
  return end_orphans(context, instance, *tree, grace.left());
}

}  // namespace

Result<RunState> start(Call& call, const InstanceRequest& request) {
  const Instance& instance = request.instance;
  const FileLock lock = TRY(RunDir(instance).lock(call));
  const RunState found = TRY(status(call, request));
  if (found.fenced)
    return failure(Code::forbidden, "{} is fenced on this box, so it may not start", instance.host);
  if (found.running) return found;
  if (instance.app.command.empty()) {
    return failure(Code::invalid, "this box has no command for the app {}; declare it under apps",
                   instance.app.name);
  }
  const Command command = TRY(command_of(instance, instance.app.command));
  TRY(end_last_tree(call, instance));
  auto& observer = call.state<Observer>();
  observer.get_ready();
  const Tree tree = TRY(launch(call, instance, command));
  observer.observe(instance, run_of(tree), true);
  return RunState{.running = true, .pid = tree.main.pid};
}

Status stop(Call& call, const InstanceRequest& request) {
  const RunDir run_dir(request.instance);
  if (!TRY(run_dir.exists())) return {};
  const FileLock lock = TRY(run_dir.lock(call));
  return end_last_tree(call, request.instance);
}

Status fence(Call& call, const FenceRequest& request) {
  const RunDir run_dir(request.instance);
  if (!request.fenced && !TRY(run_dir.exists())) return {};
  const FileLock lock = TRY(run_dir.lock(call));
  return request.fenced ? run_dir.set_fence() : run_dir.lift_fence();
}

Result<RunState> status(Call& /*call*/, const InstanceRequest& request) {
  const RunDir run_dir(request.instance);
  const bool fenced = TRY(run_dir.is_fenced());
  const std::optional<Tree> tree = TRY(last_tree(request.instance));
  if (tree && TRY(is_alive(tree->main)))
    return RunState{.running = true, .pid = tree->main.pid, .fenced = fenced};
  return RunState{.fenced = fenced,
                  .last_exit = tree && !fenced ? TRY(last_exit(request.instance, *tree)) : ""};
}

Result<StopEvidence> stop_evidence(Call& /*call*/, const EvidenceRequest& request) {
  const Instance& instance = request.instance;
  const std::optional<Tree> tree = TRY(last_tree(instance));
  const std::vector<Process> processes = TRY(list_processes());
  std::vector<Process> survivors;
  if (tree) survivors = TRY(members_among(processes, *tree));
  const std::vector<Process> strays = TRY(strays_among(processes, survivors, request));
  return with_hidden_writers({named(survivors), named(strays)}, processes, survivors, request);
}

}  // namespace rehome::runtime
