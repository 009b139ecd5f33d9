// Asking something of the app: its health, a timer's work, its version.
#pragma once

#include "plugins/lib/process/processes.h"
#include "plugins/lib/runtime/observer.h"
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
Status probe_app(Call& call, Observer& observer, const ProbeRequest& request, const RunningApp* app,
                 std::string_view log);
Status post_timer(Call& call, const PostRequest& request, const RunningApp* app);

Result<BuildName> version(Call& call, const InstanceRequest& request);

}  // namespace rehome::runtime
