// This process's children.
#pragma once

#include <sys/types.h>
#include <vector>

namespace rehome {

// Those that have exited and were not waited for are among them.
std::vector<pid_t> child_processes();

}  // namespace rehome
