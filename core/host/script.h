// Hooks that are wired to a program.
#pragma once

#include "core/host/task.h"
#include "sdk/internal/env/env_file.h"

namespace rehome {

// The program reads the arguments as JSON on standard input, and may print a JSON object as its result.
// Exit status 0 is ok, 75 is wait, and anything else is fail.
Result<Value> run_script(const Task& task, const std::vector<std::string>& command,
                         const Variables& environment, const Value& args);

}  // namespace rehome
