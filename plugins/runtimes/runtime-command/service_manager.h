// Whatever runs the app in rehome's place, such as systemd or Docker, by way of configured commands.
#pragma once

#include <map>
#include <set>

#include "plugins/lib/process/processes.h"
#include "plugins/lib/runtime/file_use_tracker.h"
#include "sdk/cpp/base/mutex.h"
#include "sdk/cpp/hooks/runtime.h"
#include "sdk/cpp/plugin/call.h"
#include "sdk/cpp/types/app.h"

namespace rehome::runtime {

using Arguments = std::vector<std::string>;

struct ManagerCommands {
  Arguments start;
  Arguments stop;
  Arguments status;
  Arguments fence;
  Arguments unfence;
  Arguments guarded;
  Arguments startable;
  REHOME_FIELDS(start, stop, status, fence, unfence, guarded, startable)
};

struct ServiceState {
  bool running = false;
  std::vector<ProcessId> mains;  // Empty if the status command names none.
};

// Where the app's variables are written before each start.
inline Path launch_file(const Instance& instance) { return instance.run_dir / "launch.env"; }

// The plugin's state. Any thread may use it.
class ServiceManager {
 public:
  explicit ServiceManager(ManagerCommands commands) : commands_(std::move(commands)) {}

  const ManagerCommands& commands() const { return commands_; }

  FileUseTracker& tracker() { return tracker_; }

  // Runs the status command.
  Result<ServiceState> query_state(const Call& call, const Instance& instance);
  // The same, unless the main processes that it last named are all alive.
  Result<ServiceState> query_state_cached(const Call& call, const Instance& instance);

  // What activates the instance's systemd unit, as it was last read. That keeps the reading out of a pause.
  std::optional<std::vector<std::string>> known_triggers(const HostName& host);
  void note_triggers(const HostName& host, std::vector<std::string> triggers);

 private:
  ManagerCommands commands_;
  FileUseTracker tracker_;
  Mutex mutex_;
  std::map<HostName, std::vector<ProcessId>> last_mains_ GUARDED_BY(mutex_);
  std::map<HostName, std::vector<std::string>> triggers_ GUARDED_BY(mutex_);
};

// Fails unless it exits with 0. `name` is its key in the config.
Status run_manager_command(const Call& call, const Instance& instance, const char* name,
                           const Arguments& arguments, Duration longest);

// The same for a quick command that changes nothing, and whose output is wanted.
Result<std::string> output_of(const Call& call, const Instance& instance, const char* name,
                              const Arguments& arguments);

// An app with one `dir` has one service. A box that merely takes part in the move of another instance of that
// app is given another directory for it, and must leave the service alone.
bool has_service(const Call& call, const Instance& instance);

// Those with one of the ids, and all that descend from them.
std::vector<Process> with_descendants(const std::vector<ProcessId>& ids,
                                      const std::vector<Process>& processes);

// The control groups that were made for one of the main processes.
Result<std::set<std::string>> groups_made_for(const std::vector<ProcessId>& mains);

// In place of the main processes, where the status command names none: those that listen on the instance's
// port or use its data.
Result<std::vector<ProcessId>> likely_mains(const Instance& instance);

// The family, and the rest of those groups.
Result<std::vector<Process>> service_members(const std::vector<ProcessId>& mains,
                                             const std::vector<Process>& processes);

}  // namespace rehome::runtime
