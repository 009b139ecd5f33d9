// Starting an app under a supervisor of its own.
#pragma once

#include "plugins/runtimes/runtime-process/process_dir.h"
#include "sdk/internal/os/command.h"

namespace rehome::runtime {

// Returns once the app's program runs. The caller holds the lock, and the last tree has ended.
Result<Tree> launch(Context& context, const Instance& instance, const Command& command);

}  // namespace rehome::runtime
