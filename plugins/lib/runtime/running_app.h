// Asking something of the app: its health, a timer's work, its version.
#pragma once

#include "plugins/lib/process/processes.h"
#include "plugins/lib/runtime/file_use_tracker.h"
#include "sdk/cpp/hooks/runtime.h"
#include "sdk/cpp/plugin/call.h"

namespace rehome::runtime {

// An app that runs, as its runtime knows it.
class RunningApp {
 public:
  RunningApp() = default;
  RunningApp(const RunningApp&) = delete;
  RunningApp& operator=(const RunningApp&) = delete;
  virtual ~RunningApp() = default;

  // Says whether it has exited, as soon as it has.
  virtual bool await_exit(Duration patience) const = 0;
  // Its processes, as far as they are known.
  virtual Result<std::vector<Process>> members() const = 0;
  // What its processes have in common, which costs no walk of /proc.
  virtual Result<AppRun> run() const = 0;
  // Waits if a request to the instance's port is known not to reach it.
  virtual Status expect_own_listener() const = 0;
};

// In both, `app` is null when it does not run. `log` names where its output goes.
Status probe_app(Call& call, FileUseTracker& tracker, const ProbeRequest& request, const RunningApp* app,
                 std::string_view log);
Status post_timer(Call& call, const PostRequest& request, const RunningApp* app);

Result<BuildName> version(Call& call, const InstanceRequest& request);

// In both, `app` is null when it does not run.
// The first fails as `check_keeps_to_moved_data` does.
Status observe_app(const Call& call, FileUseTracker& tracker, const Instance& instance,
                   const RunningApp* app);
// If this process does not hear of the app's writes, it watches the descriptors for half a second.
Result<OutsideDatabases> find_files_used(FileUseTracker& tracker, const Instance& instance,
                                         const RunningApp* app);

// An app that opens its databases on demand shows only with its first requests which ones it uses. Until it
// has used one that was moved, this fails if it uses another in their place. After that it costs nothing.
Status check_still_uses_moved_data(const Call& call, FileUseTracker& tracker, const Instance& instance,
                                   const RunningApp& app);

// The part of a probe that follows a good health check. It fails if the app uses a database outside its
// directory, or ignores one of the request's. It waits with Code::not_found for one that a client may yet
// make it open.
Status check_databases_of(const Call& call, FileUseTracker& tracker, const ProbeRequest& request,
                          const RunningApp& app, const Deadline& patience);

}  // namespace rehome::runtime
