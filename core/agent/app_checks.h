// Checks of whether this box can run an app: that it has the app's user, its program and a place for its
// directory, and that the app's runtime finds nothing wrong. The agent makes them for its fleet entry, for
// dry runs and before a move stops the app. So do `rehome check` and the commands that create an instance.
// None of them changes anything.
//
// A service is an app that a service manager may start. Its guard is what makes that manager ask rehome
// first.
#pragma once

#include "core/host/wiring.h"
#include "sdk/cpp/hooks/registry.h"
#include "sdk/cpp/hooks/runtime.h"
#include "sdk/cpp/types/app.h"

namespace rehome {

// Returns why this box could not run the app, as a clause, or an empty string if it could.
std::string problem_with(const App& app);
// For a move's target. Fails with Code::invalid if there is such a problem, or the config lacks the app.
Status require_runnable(const Instance& instance);

// Whether a service manager may run the app.
bool is_service(const Wiring& wiring, const AppName& app);
// Whether the hook is wired, and the app's own runtime, if it has one, provides it.
bool is_provided_for(Task& task, const App& app, const HookInfo& hook);

// Calls `runtime.check`, or returns no findings if that is not provided. If the guard is missing, `unguarded`
// is expanded to a sentence that says how to add it.
Result<RuntimeWarnings> check_runtime(Task& task, const Instance& instance);
// Fails with Code::forbidden and that sentence if the instance's service lacks its guard on this box.
Status require_guard(Task& task, const Instance& instance);
// Returns the warnings of check_runtime(), including the one about the guard.
Result<std::vector<std::string>> warnings_of_runtime(Task& task, const Instance& instance);

// Checks each app that names its own runtime or has `limits` or `user: per-instance`, and appends what it
// finds. It checks every instance of the app that is awake on this box or, if it has none, one instance that
// could move here. It also warns about an app whose `sleep` has no effect on this box.
void check_runtimes(Task& task, Problems& problems, std::vector<std::string>& warnings);

}  // namespace rehome
