// The hooks that query a running app, written once for all runtimes: the probe, timers, the version, and
// which files the app uses. A runtime implements RunningApp, and its handlers call these functions.
//
// Wherever `app` is a pointer, null means that the app is not running. The functions about files are in
// file_use.cpp.
#pragma once

#include "plugins/lib/process/processes.h"
#include "plugins/lib/runtime/file_use_tracker.h"
#include "sdk/cpp/hooks/runtime.h"
#include "sdk/cpp/plugin/context.h"

namespace rehome::runtime {

// A runtime's view of one running app, for the length of one hook call.
class RunningApp {
 public:
  RunningApp() = default;
  RunningApp(const RunningApp&) = delete;
  RunningApp& operator=(const RunningApp&) = delete;
  virtual ~RunningApp() = default;

  // Waits up to `patience` for the app's main process to exit, and returns true as soon as it has.
  virtual bool await_exit(Duration patience) const = 0;
  // Returns the app's processes, as far as they are known. This scans /proc.
  virtual Result<std::vector<Process>> members() const = 0;
  // Returns what identifies the app's processes. It is usually much cheaper than `members`.
  virtual Result<AppRun> run() const = 0;
  // Waits if a request to the instance's port is known not to reach the app. Succeeds when in doubt.
  virtual Status expect_own_listener() const = 0;
};

// Implements runtime.probe. It repeats the health check for the request's `patience`, and then checks the
// app's databases. Waits if the app is not healthy yet, and fails if it has exited. `log` tells the operator
// where the app's output is.
Status probe_app(Call& call, FileUseTracker& tracker, const ProbeRequest& request, const RunningApp* app,
                 std::string_view log);
// Implements runtime.post. Waits if the app certainly did not get the request, and fails if it may have got
// it and did not answer with 2xx.
Status post_timer(Call& call, const PostRequest& request, const RunningApp* app);

// The handler of runtime.version. Returns the first line that the app's `version` command prints.
Result<BuildName> version(Call& call, const InstanceRequest& request);

// Implements runtime.observe: starts tracking the app's writes. Fails as `check_still_uses_moved_data` does.
Status observe_app(const Call& call, FileUseTracker& tracker, const Instance& instance,
                   const RunningApp* app);
// Implements runtime.outside_databases. If the tracker cannot see the app's writes, it samples the app's
// descriptors for half a second instead. Fails with Code::conflict if the app should have a database and none
// is found.
Result<OutsideDatabases> find_files_used(FileUseTracker& tracker, const Instance& instance,
                                         const RunningApp* app);

// Fails if the app uses another database in place of those that were moved. An app that opens its databases
// on demand shows that only with its first requests, so this is repeated after the probe. Once the app has
// used a moved database, the check costs nothing.
Status check_still_uses_moved_data(const Call& call, FileUseTracker& tracker, const Instance& instance,
                                   const RunningApp& app);

// The part of a probe that follows a good health check. Fails if the app uses a database outside its
// directory, or ignores or cannot write one of the request's. Waits with Code::not_found for a database that
// the app may yet open for a client.
Status check_databases_of(const Call& call, FileUseTracker& tracker, const ProbeRequest& request,
                          const RunningApp& app, const Deadline& patience);

}  // namespace rehome::runtime
