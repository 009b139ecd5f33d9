// What this runtime adds to the run directory: the last start, and the app's log.
#pragma once

#include "plugins/lib/runtime/run_dir.h"
#include "plugins/runtimes/runtime-process/tree.h"

namespace rehome::runtime {

// Of the last start in this boot. Its processes may be long gone.
Result<std::optional<Tree>> last_tree(const Instance& instance);
Status record_tree(const Instance& instance, const Tree& tree);
// How the tree's main process has ended by itself, or empty if that is not known.
Result<std::string> last_exit(const Instance& instance, const Tree& tree);

inline Path log_file(const Instance& instance) { return instance.run_dir / "app.log"; }

}  // namespace rehome::runtime
