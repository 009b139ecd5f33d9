// Who would get a connection to a port of 127.0.0.1.
#pragma once

#include "plugins/runtimes/runtime-process/process_tree.h"

namespace rehome::runtime {

// Unknown where the kernel has no socket diagnostics, or the app's descriptors cannot be seen.
enum class Listener { nobody, app, stranger, unknown };

Result<Listener> listener_on(int64_t port, const Tree& tree);

}  // namespace rehome::runtime
