// Ends a process tree from outside it, for runtime.stop.
#pragma once

#include "plugins/lib/runtime/process_tree.h"
#include "sdk/cpp/plugin/context.h"

namespace rehome::runtime {

// Tells the tree's supervisor to end the tree within `grace`, and returns at once. The supervisor completes
// the stop even if this process dies.
Status ask_tree_to_end(const Tree& tree, Duration grace);
// Does that, ends whatever the supervisor has not, and returns once the whole tree is gone. Waits with
// Code::unavailable if a process survives SIGKILL. `host` is for that message.
Status end_tree(const Context& context, const HostName& host, const Tree& tree, const Deadline& grace);

}  // namespace rehome::runtime
