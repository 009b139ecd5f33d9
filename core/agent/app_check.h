// Whether this box has what an app needs: its user, its program and a place for its directory.
#pragma once

#include "sdk/cpp/types/app.h"

namespace rehome {

// Why this box could not run the app, or empty.
std::string problem_with(const App& app);
// For a move's target: fails with that problem, or if the config lacks the app.
Status require_runnable(const App& app);

}  // namespace rehome
