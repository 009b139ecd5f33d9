// Access to the service manager, such as systemd or Docker: running the configured
// commands, and finding out which processes belong to a service.
#pragma once

#include <map>
#include <set>

#include "plugins/lib/process/processes.h"
#include "plugins/lib/runtime/file_use_tracker.h"
#include "sdk/cpp/base/mutex.h"
#include "sdk/cpp/hooks/runtime.h"
#include "sdk/cpp/plugin/context.h"
#include "sdk/cpp/types/app.h"

namespace rehome::runtime {

using Arguments = std::vector<std::string>;

// runtime-command's config, whose schema describes each command. An optional one is empty if it is not
// set.
struct ManagerCommands {
  Arguments start;
  Arguments stop;
  Arguments status;
  Arguments fence;
  Arguments unfence;
  Arguments guarded;
  Arguments startable;
  Arguments logs;
  Arguments exec;
  REHOME_FIELDS(start, stop, status, fence, unfence, guarded, startable, logs, exec)
};

// The answer of the status command.
struct ServiceState {
  bool running = false;
  std::vector<ProcessId> mains;  // The service's main processes. Empty if the command prints no pids.
};

// The file to which the app's variables are written before each start. Commands name it as {env_file}.
inline Path launch_file(const Instance& instance) { return instance.run_dir / "launch.env"; }

// The plugin's state. Thread-safe.
class ServiceManager {
 public:
  explicit ServiceManager(ManagerCommands commands) : commands_(std::move(commands)) {}

  const ManagerCommands& commands() const { return commands_; }

  FileUseTracker& tracker() { return tracker_; }

  // Runs the status command. Waits with Code::unavailable if it exits with neither 0 nor 3.
  Result<ServiceState> query_state(const Call& call, const Instance& instance);
  // Like `query_state`, but skips the command while all the main processes that it last named are alive.
  Result<ServiceState> query_state_cached(const Call& call, const Instance& instance);

  // A cache of the units that activate the instance's systemd unit. runtime.check fills it, so that a start
  // during a pause need not ask systemd.
  std::optional<std::vector<std::string>> known_triggers(const HostName& host);
  void note_triggers(const HostName& host, std::vector<std::string> triggers);

 private:
  ManagerCommands commands_;
  FileUseTracker tracker_;
  Mutex mutex_;
  std::map<HostName, std::vector<ProcessId>> last_mains_ GUARDED_BY(mutex_);
  std::map<HostName, std::vector<std::string>> triggers_ GUARDED_BY(mutex_);
};

// Fills in {app} and {env_file}, and the placeholders of an app's own command.
Arguments fill_manager_placeholders(Arguments arguments, const Instance& instance);

// Runs a command as the agent's user, for at most `longest`, and fails unless it exits with 0. `name` is its
// key in the config. Does nothing if `arguments` is empty or `has_service` is false.
Status run_manager_command(const Call& call, const Instance& instance, const char* name,
                           const Arguments& arguments, Duration longest);

// Runs a quick command that changes nothing, and returns its output. Fails unless it exits with 0.
Result<std::string> output_of(const Call& call, const Instance& instance, const char* name,
                              const Arguments& arguments);

// Returns false if this box's service is not the instance's. An app with one fixed `dir` has one service. A
// box that merely takes part in the move of another instance of that app is given another directory for it,
// and must leave the service alone.
bool has_service(const Call& call, const Instance& instance);

// Returns those of `processes` that have one of the ids, and all their descendants.
std::vector<Process> with_descendants(const std::vector<ProcessId>& ids,
                                      const std::vector<Process>& processes);

// Returns the control groups that systemd or Docker made for one of the main processes.
Result<std::set<std::string>> groups_made_for(const std::vector<ProcessId>& mains);

// Guesses the main processes when the status command names none: those that listen on the instance's port or
// use its data.
Result<std::vector<ProcessId>> likely_mains(const Instance& instance);

// Returns those of `processes` that belong to the service: the main processes, their descendants, and the
// other members of their control groups.
Result<std::vector<Process>> service_members(const std::vector<ProcessId>& mains,
                                             const std::vector<Process>& processes);

}  // namespace rehome::runtime
