// What the runtimes that apps name for themselves find wrong with their services.
#pragma once

#include "core/wiring/wiring.h"
#include "sdk/model/hooks/registry.h"

namespace rehome {

// Empty for an app whose runtime has no such check.
Result<std::vector<std::string>> warnings_of_runtime(Task& task, const Instance& instance);

// For each instance that this box has and, of an app that has none here, for one that could come.
void check_runtimes(Task& task, Problems& problems, std::vector<std::string>& warnings);

}  // namespace rehome
