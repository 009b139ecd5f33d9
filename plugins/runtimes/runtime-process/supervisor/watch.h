// The supervisor's work once the app runs.
#pragma once

#include "plugins/runtimes/runtime-process/channel.h"

namespace rehome::runtime {

// Blocks the signals that `watch` acts on, or that must not end this process, and gives their descriptor.
Result<Fd> catch_signals();

// Logs the app's output and reaps its processes until none is left. It ends them all when the main one
// exits, and on SIGTERM, which may carry the grace in milliseconds as its value.
void watch(const Order& order, const Tree& tree, Fd signals, Fd output);

}  // namespace rehome::runtime
