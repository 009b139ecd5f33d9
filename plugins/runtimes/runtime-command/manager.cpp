#include "plugins/runtimes/runtime-command/manager.h"

#include <charconv>
#include <sstream>

#include "plugins/lib/process/processes.h"
#include "plugins/lib/runtime/environment.h"
#include "sdk/cpp/base/encoding.h"
#include "sdk/internal/box/disk.h"

namespace rehome::runtime {
namespace {

// As init scripts and `systemctl is-active` have it.
constexpr int not_running_status = 3;
constexpr Duration longest_status = 20s;

// It runs as the agent's user, so none of the instance's own variables may reach it.
Result<Finished> finish(const Call& call, const Instance& instance, Arguments arguments, Duration longest) {
  for (std::string& argument : arguments) {
    argument = replace_all(argument, "{app}", instance.app.name.str());
    argument = replace_all(filled(argument, instance), "{env_file}", launch_file(instance).native());
  }
  Command command{.arguments = std::move(arguments), .directory = "/", .timeout = longest};
  command.environment = basic_variables(instance, TRY(find_user("")));
  command.output_limit = size_t{16} << 10U;
  command.cancelled = [&] { return !call.carry_on(); };
  return run_command(command);
}

Failure has_failed(const Instance& instance, const char* name, const Finished& finished) {
  return caused_by(failure(Code::unavailable, "the runtime's `{}` command exits with status {} for {}", name,
                           finished.exit_status, instance.host),
                   escape_controls(trim(finished.errors)));
}

// Nothing unless all its words are numbers.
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

Result<ServiceState> state_in(const Instance& instance, const Finished& finished) {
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

}  // namespace

Result<ServiceState> Manager::ask(const Call& call, const Instance& instance) {
  if (!has_service(call, instance)) return ServiceState();
  const Finished finished = TRY(finish(call, instance, commands_.status, longest_status));
  ServiceState state = TRY(state_in(instance, finished));
  const std::lock_guard lock(mutex_);
  last_mains_[instance.host] = state.mains;
  return state;
}

Result<ServiceState> Manager::glance(const Call& call, const Instance& instance) {
  std::unique_lock lock(mutex_);
  const std::vector<ProcessId> mains = last_mains_[instance.host];
  lock.unlock();
  bool are_alive = !mains.empty();
  for (const ProcessId& id : mains) are_alive = are_alive && TRY(is_alive(id));
  return are_alive ? ServiceState{true, mains} : ask(call, instance);
}

std::optional<std::vector<std::string>> Manager::known_triggers(const HostName& host) {
  const std::lock_guard lock(mutex_);
  const auto found = triggers_.find(host);
  return found != triggers_.end() ? std::optional(found->second) : std::nullopt;
}

void Manager::note_triggers(const HostName& host, std::vector<std::string> triggers) {
  const std::lock_guard lock(mutex_);
  triggers_[host] = std::move(triggers);
}

Status run_for(const Call& call, const Instance& instance, const char* name, const Arguments& arguments,
               Duration longest) {
  if (arguments.empty() || !has_service(call, instance)) return {};
  const Finished finished = TRY(finish(call, instance, arguments, longest));
  return finished.exit_status == 0 ? Status() : has_failed(instance, name, finished);
}

Result<std::string> output_of(const Call& call, const Instance& instance, const char* name,
                              const Arguments& arguments) {
  const Finished finished = TRY(finish(call, instance, arguments, longest_status));
  if (finished.exit_status != 0) return has_failed(instance, name, finished);
  return finished.output;
}

bool has_service(const Call& call, const Instance& instance) {
  return !instance.app.has_one_dir() || instance.dir != Disk(call.box().data_dir).usual_dir(instance.host);
}

}  // namespace rehome::runtime
