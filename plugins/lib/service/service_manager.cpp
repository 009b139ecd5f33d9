#include "plugins/lib/service/service_manager.h"

#include <algorithm>
#include <charconv>
#include <set>
#include <sstream>

#include "plugins/lib/process/open_files.h"
#include "plugins/lib/process/processes.h"
#include "plugins/lib/runtime/environment.h"
#include "plugins/lib/runtime/listening.h"
#include "plugins/lib/runtime/stop_evidence.h"
#include "sdk/cpp/base/encoding.h"
#include "sdk/internal/box/disk.h"

namespace rehome::runtime {
namespace {

// The exit status by which init scripts and `systemctl is-active` report a stopped service.
constexpr int not_running_status = 3;
constexpr Duration longest_status = 20s;

// The command runs as the agent's user, so none of the instance's own variables may reach it.
Result<Finished> execute(const Call& call, const Instance& instance, Arguments arguments, Duration longest) {
  Command command{.arguments = fill_manager_placeholders(std::move(arguments), instance),
                  .directory = "/",
                  .timeout = longest};
  command.environment = basic_variables(instance, TRY(find_user("")));
  command.output_limit = size_t{16} << 10U;
  command.cancelled = [&] { return !call.check_not_cancelled(); };
  return run_command(command);
}

Failure command_failure(const Instance& instance, const char* name, const Finished& finished) {
  return caused_by(failure(Code::unavailable, "the runtime's `{}` command exits with status {} for {}", name,
                           finished.exit_status, instance.host),
                   escape_controls(trim(finished.errors)));
}

// Returns nothing unless the output consists of one or more numbers.
std::optional<std::vector<int64_t>> numbers_in(const std::string& output) {
  std::vector<int64_t> numbers;
  std::istringstream words(output);
  for (std::string word; words >> word;) {
    const char* end = word.data() + word.size();
    const auto [stop, error] = std::from_chars(word.data(), end, numbers.emplace_back());
    if (stop != end || error != std::errc()) return std::nullopt;
  }
  return numbers.empty() ? std::nullopt : std::optional(numbers);
}

Result<ServiceState> parse_service_state(const Instance& instance, const Finished& finished) {
  if (finished.exit_status == not_running_status) return ServiceState();
  if (finished.exit_status != 0) {
    return caused_by(
        waiting(Code::unavailable,
                "the runtime's `status` command exits with status {} for {}, and must exit with 0, "
                "or with 3 when the app does not run",
                finished.exit_status, instance.host),
        escape_controls(trim(finished.errors)));
  }
  const std::optional<std::vector<int64_t>> pids = numbers_in(finished.output);
  if (!pids) return ServiceState{.running = true};
  ServiceState state;
  for (const int64_t pid : *pids) {
    if (pid <= 0) continue;
    if (const std::optional<Process> found = TRY(find_process(pid))) state.mains.push_back(found->id);
  }
  state.running = !state.mains.empty();
  return state;
}

// A supervisor's or a login session's group has other programs in it too.
Result<bool> is_made_for(const std::string& group, const Process& main) {
  if (!group.ends_with(".service") && group.find("docker") == std::string::npos) return false;
  return group != TRY(control_group_of(text("/proc/{}", main.parent))) &&
         group != TRY(control_group_of("/proc/self"));
}

}  // namespace

Result<ServiceState> ServiceManager::query_state(const Call& call, const Instance& instance) {
  if (!has_service(call, instance)) return ServiceState();
  const Finished finished = TRY(execute(call, instance, commands_.status, longest_status));
  ServiceState state = TRY(parse_service_state(instance, finished));
  const Lock lock(mutex_);
  last_mains_[instance.host] = state.mains;
  return state;
}

Result<ServiceState> ServiceManager::query_state_cached(const Call& call, const Instance& instance) {
  Lock lock(mutex_);
  const std::vector<ProcessId> mains = last_mains_[instance.host];
  lock.unlock();
  bool are_alive = !mains.empty();
  for (const ProcessId& id : mains) are_alive = are_alive && TRY(is_alive(id));
  return are_alive ? ServiceState{true, mains} : query_state(call, instance);
}

std::optional<std::vector<std::string>> ServiceManager::known_triggers(const HostName& host) {
  const Lock lock(mutex_);
  const auto found = triggers_.find(host);
  return found != triggers_.end() ? std::optional(found->second) : std::nullopt;
}

void ServiceManager::note_triggers(const HostName& host, std::vector<std::string> triggers) {
  const Lock lock(mutex_);
  triggers_[host] = std::move(triggers);
}

Arguments fill_manager_placeholders(Arguments arguments, const Instance& instance) {
  for (std::string& argument : arguments) {
    argument = replace_all(argument, "{app}", instance.app.name.str());
    argument =
        replace_all(fill_placeholders(argument, instance), "{env_file}", launch_file(instance).native());
  }
  return arguments;
}

Status run_manager_command(const Call& call, const Instance& instance, const char* name,
                           const Arguments& arguments, Duration longest) {
  if (arguments.empty() || !has_service(call, instance)) return {};
  const Finished finished = TRY(execute(call, instance, arguments, longest));
  return finished.exit_status == 0 ? Status() : command_failure(instance, name, finished);
}

Result<std::string> output_of(const Call& call, const Instance& instance, const char* name,
                              const Arguments& arguments) {
  const Finished finished = TRY(execute(call, instance, arguments, longest_status));
  if (finished.exit_status != 0) return command_failure(instance, name, finished);
  return finished.output;
}

bool has_service(const Call& call, const Instance& instance) {
  return !instance.app.has_one_dir() || instance.dir != Disk(call.box().data_dir).usual_dir(instance.host);
}

std::vector<Process> with_descendants(const std::vector<ProcessId>& ids,
                                      const std::vector<Process>& processes) {
  std::vector<Process> family;
  for (const Process& process : processes) {
    if (std::ranges::find(ids, process.id) != ids.end()) family.push_back(process);
  }
  for (size_t next = 0; next < family.size(); ++next) {
    const ProcessId parent = family[next].id;
    for (const Process& process : processes) {
      if (process.parent == parent.pid && process.id.started >= parent.started && !is_among(family, process))
        family.push_back(process);
    }
  }
  return family;
}

Result<std::set<std::string>> groups_made_for(const std::vector<ProcessId>& mains) {
  std::set<std::string> groups;
  for (const ProcessId& id : mains) {
    const std::optional<Process> main = TRY(find_process(id.pid));
    if (!main || main->id != id) continue;
    const std::string group = TRY(control_group_of(main->proc));
    if (TRY(is_made_for(group, *main))) groups.insert(group);
  }
  return groups;
}

Result<std::vector<ProcessId>> likely_mains(const Instance& instance) {
  std::vector<Process> processes = TRY(list_processes());
  // Under socket activation the system's manager listens too, and every process descends from it.
  std::erase_if(processes, [](const Process& each) { return each.id.pid == 1; });
  std::vector<Process> found;
  if (instance.port != 0) found = TRY(listeners_on(instance.port, processes));
  for (Process& user : TRY(find_strays(processes, instance.dir, instance.app.selection)))
    found.push_back(std::move(user));
  std::vector<ProcessId> ids;
  std::ranges::transform(found, std::back_inserter(ids), &Process::id);
  return ids;
}

Result<std::vector<Process>> service_members(const std::vector<ProcessId>& mains,
                                             const std::vector<Process>& processes) {
  std::vector<Process> members = with_descendants(mains, processes);
  const std::set<std::string> groups = TRY(groups_made_for(mains));
  if (groups.empty()) return members;
  for (const Process& process : processes) {
    if (!is_among(members, process) && groups.contains(TRY(control_group_of(process.proc))))
      members.push_back(process);
  }
  return members;
}

}  // namespace rehome::runtime
