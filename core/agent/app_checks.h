// What the runtimes that apps name for themselves find wrong with their services.
#pragma once

#include "core/host/wiring.h"
#include "sdk/cpp/hooks/registry.h"
#include "sdk/cpp/hooks/runtime.h"
#include "sdk/cpp/types/app.h"

namespace rehome {

// Empty for an app whose runtime has no such check.
Result<std::vector<std::string>> warnings_of_runtime(Task& task, const Instance& instance);

// Whether a service manager may run the app.
bool is_service(const Wiring& wiring, const AppName& app);

// Whether the hook is wired, and the app's own runtime, if it has one, provides it.
bool is_provided_for(Task& task, const App& app, const HookInfo& hook);

// `runtime.check`, or no findings if that is not provided. `unguarded` is made a sentence with the lines to
// add.
Result<RuntimeWarnings> check_runtime(Task& task, const Instance& instance);
// Fails with that sentence if the instance's service could start on this box without asking rehome.
Status require_guard(Task& task, const Instance& instance);

// For each instance that this box has and, of an app that has none here, for one that could come.
void check_runtimes(Task& task, Problems& problems, std::vector<std::string>& warnings);

// Why this box could not run the app, or empty.
std::string problem_with(const App& app);
// For a move's target: fails with that problem, or if the config lacks the app.
Status require_runnable(const App& app);

}  // namespace rehome
