// The helper's first process. It runs no plugin's code, and sees to it that nothing outlives its use.
#pragma once

#include <functional>

namespace rehome {

// Runs `work` in a child, which gets descriptors 0 and 1. When that child ends, or this process's parent
// does, or SIGTERM comes, it kills every descendant. Gives the child's exit status, or 128 plus its signal.
int run_warded(const std::function<int()>& work);

}  // namespace rehome
