#include "plugins/lib/service/lifecycle.h"

#include <algorithm>
#include <thread>

#include "plugins/lib/runtime/environment.h"
#include "plugins/lib/runtime/execs.h"
#include "plugins/lib/runtime/run_dir.h"
#include "plugins/lib/runtime/stop_evidence.h"
#include "plugins/lib/service/service_manager.h"
#include "plugins/lib/service/systemd_unit.h"
#include "sdk/internal/os/system_info.h"
#include "sdk/internal/store/document.h"

namespace rehome::runtime {
namespace {

// How much longer than `stop_timeout` the stop command may take. systemd gives a service 90 s.
constexpr Duration stop_allowance = 2min;
constexpr Duration start_allowance = 2s;

// The service's processes, recorded before it is told to stop. One that survives the stop could open the data
// again.
struct Stopping {
  static constexpr int64_t format = 1;
  std::string boot;
  std::vector<ProcessId> processes;
  REHOME_FIELDS(boot, processes)
};

Path stopping_file(const Instance& instance) { return instance.run_dir / "stopping.json"; }
// An empty file that exists from when the `fence` command succeeds until the `unfence` command begins.
Path fence_command_mark(const Instance& instance) { return instance.run_dir / "fence.done"; }

Result<std::vector<ProcessId>> processes_told_to_stop(const Instance& instance) {
  const std::optional<Stopping> noted = TRY(load_document<Stopping>(stopping_file(instance)));
  return noted && noted->boot == TRY(boot_id()) ? noted->processes : std::vector<ProcessId>();
}

Status note_stopping(const Instance& instance, std::vector<ProcessId> roots) {
  for (const ProcessId& id : TRY(processes_told_to_stop(instance))) roots.push_back(id);
  Stopping stopping;
  stopping.boot = TRY(boot_id());
  for (const Process& process : with_descendants(roots, TRY(list_processes())))
    stopping.processes.push_back(process.id);
  return save_document(stopping_file(instance), stopping);
}

// Polls `is_done`, and returns false if it is not true within `patience`.
Result<bool> await(const Call& call, Duration patience, const std::function<Result<bool>()>& is_done) {
  for (const Stopwatch clock; !TRY(is_done());) {
    if (clock.elapsed() >= patience) return false;
    TRY(call.check_not_cancelled());
    std::this_thread::sleep_for(std::clamp<Duration>(clock.elapsed() / 4, 5ms, 200ms));
  }
  return true;
}

// Formats a line that both systemd's EnvironmentFile= and Compose's env_file can read.
std::string assignment(const std::string& name, const std::string& value) {
  if (value.find_first_of("'\\") == std::string::npos) return text("{}='{}'\n", name, value);
  std::string escaped;
  for (const char c : value)
    escaped += c == '\\' || c == '"' || c == '$' ? std::string{'\\', c} : std::string{c};
  return text("{}=\"{}\"\n", name, escaped);
}

Status write_launch_file(const Instance& instance) {
  std::string lines;
  for (const auto& [name, value] : TRY(launch_variables(instance))) lines += assignment(name, value);
  // Skip the write if nothing has changed, so that a restart works on a full disk.
  if (read_file(launch_file(instance)) == lines) return {};
  return write_durably(launch_file(instance), lines);
}

RunState run_state_of(const ServiceState& state, bool fenced) {
  return {state.running, state.mains.empty() ? 0 : state.mains.front().pid, fenced};
}

// Turns a failure into a wait. Unlike a start, a stop or a change of the fence is retried until it succeeds.
Status retry_on_failure(Status done) {
  if (!done) done.error().outcome = Outcome::wait;
  return done;
}

// Returns the service's state just after the command. If systemd refuses the start, it resets the start limit
// and tries once more.
Result<ServiceState> run_start_command(Call& call, const Instance& instance) {
  auto& manager = call.state<ServiceManager>();
  const auto start = [&]() -> Result<ServiceState> {
    TRY(run_manager_command(call, instance, "start", manager.commands().start, call.time_left()));
    return manager.query_state(call, instance);
  };
  const std::optional<SystemdUnit> unit = SystemdUnit::started_by(call, instance, manager.commands().start);
  if (!unit) return start();

  // A service that is started while its socket is closed would run without it.
  const std::optional<std::vector<std::string>> known = manager.known_triggers(instance.host);
  const std::vector<std::string> triggers = known ? *known : unit->triggers();
  if (!triggers.empty()) unit->reset_start_limit(triggers);
  Result<ServiceState> state = start();
  const bool is_refused =
      state ? !state->running && unit->was_refused() : state.error().outcome == Outcome::fail;
  return is_refused && unit->reset_start_limit(triggers) ? start() : state;
}

}  // namespace

Result<bool> has_stopped_and_fenced(const Instance& instance) {
  return TRY(RunDir(instance).is_fenced()) && TRY(is_present(stopping_file(instance)));
}

Status refuse_builds(const App& app) {
  if (!app.builds) return {};
  return failure(Code::invalid,
                 "runtime-command cannot run app {}, which has `builds`, and nor can runtime-systemd; give "
                 "it a `version` instead",
                 app.name);
}

Result<RunState> start_service(Call& call, const InstanceRequest& request) {
  const Instance& instance = request.instance;
  auto& manager = call.state<ServiceManager>();
  TRY(refuse_builds(instance.app));
  if (instance.app.user_per_instance)
    return failure(Code::invalid, "app {} is a service, so it cannot have `user: per-instance`",
                   instance.app.name);
  const RunDir run_dir(instance);
  const FileLock lock = TRY(run_dir.lock(call));
  if (TRY(run_dir.is_fenced()))
    return failure(Code::forbidden, "{} is fenced on this box, so it may not start", instance.host);
  ServiceState state = TRY(manager.query_state(call, instance));
  if (state.running) return run_state_of(state, false);

  TRY(write_launch_file(instance));
  state = TRY(run_start_command(call, instance));
  const auto runs = [&]() -> Result<bool> {
    return (state = TRY(manager.query_state(call, instance))).running;
  };
  if (state.running || TRY(await(call, start_allowance, runs))) {
    const std::set<std::string> groups = TRY(groups_made_for(state.mains));
    if (!state.mains.empty()) manager.tracker().observe(instance, {state.mains, groups}, true);
    return run_state_of(state, false);
  }
  return failure(Code::unavailable,
                 "{} does not run after the runtime's `start` command; see its service's log on {}",
                 instance.host, call.box().name);
}

// The stop command runs even if the service is down, because its manager may be about to restart it.
Status stop_service(Call& call, const InstanceRequest& request) {
  const Instance& instance = request.instance;
  auto& manager = call.state<ServiceManager>();
  const FileLock lock = TRY(RunDir(instance).lock(call));
  TRY(end_execs(call, instance));
  const ServiceState before = TRY(manager.query_state(call, instance));
  if (!before.mains.empty() || (has_service(call, instance) && !TRY(is_present(stopping_file(instance)))))
    TRY(note_stopping(instance, before.mains));
  const Status told = run_manager_command(call, instance, "stop", manager.commands().stop,
                                          instance.app.stop_timeout + stop_allowance);
  // A box that lacks the service has nothing to stop.
  if (!told && (told.error().outcome != Outcome::fail || TRY(manager.query_state(call, instance)).running))
    return retry_on_failure(told);
  if (!before.running) return {};

  const std::vector<ProcessId> noted = TRY(processes_told_to_stop(instance));
  TRY(await(call, instance.app.stop_timeout, [&]() -> Result<bool> {
    for (const ProcessId& id : noted) {
      if (TRY(is_alive(id))) return false;
    }
    return !TRY(manager.query_state(call, instance)).running;
  }));
  return {};
}

// rehome's own fence, which the guard reads, is set first and lifted last.
Status fence_service(Call& call, const FenceRequest& request) {
  const Instance& instance = request.instance;
  const ManagerCommands& commands = call.state<ServiceManager>().commands();
  const RunDir run_dir(instance);
  const FileLock lock = TRY(run_dir.lock(call));
  if (request.fenced) {
    TRY(run_dir.set_fence());
    TRY(remove_durably(launch_file(instance)));
    TRY(retry_on_failure(run_manager_command(call, instance, "fence", commands.fence, call.time_left())));
    return commands.fence.empty() ? Status() : write_durably(fence_command_mark(instance), "");
  }
  // The guard lets the service start from here on, and it must then find its variables.
  TRY(write_launch_file(instance));
  if (TRY(run_dir.is_fenced())) {
    TRY(remove_durably(fence_command_mark(instance)));
    TRY(retry_on_failure(run_manager_command(call, instance, "unfence", commands.unfence, call.time_left())));
  }
  return run_dir.lift_fence();
}

Result<RunState> service_status(Call& call, const InstanceRequest& request) {
  const Instance& instance = request.instance;
  auto& manager = call.state<ServiceManager>();
  const bool fenced = TRY(RunDir(instance).is_fenced()) &&
                      (manager.commands().fence.empty() || TRY(is_present(fence_command_mark(instance))));
  return run_state_of(TRY(manager.query_state_cached(call, instance)), fenced);
}

// It is not enough that the manager reports the service as stopped: /proc must show that too.
Result<StopEvidence> service_evidence(Call& call, const EvidenceRequest& request) {
  const ServiceState state = TRY(call.state<ServiceManager>().query_state(call, request.instance));
  const std::vector<Process> processes = TRY(list_processes());
  std::vector<Process> members = TRY(service_members(state.mains, processes));
  const bool has_known_members = !members.empty();
  for (Process& member : TRY(exec_members(request.instance, processes))) members.push_back(std::move(member));
  std::vector<Process> others = TRY(strays_among(processes, members, request));
  if (state.running && !has_known_members) {
    // The status command named no pid. Until the service has stopped, assume that any process which uses the
    // data belongs to it.
    const auto survivors =
        others.empty() ? std::vector<FoundProcess>{{0, "the service"}} : to_found_processes(others);
    return with_hidden_writers({survivors}, processes, {}, request);
  }
  for (const Process& left : with_descendants(TRY(processes_told_to_stop(request.instance)), processes)) {
    if (!is_among(members, left) && !is_among(others, left)) others.push_back(left);
  }
  return with_hidden_writers({to_found_processes(members), to_found_processes(others)}, processes, members,
                             request);
}

}  // namespace rehome::runtime
