// Opening files without disturbing this process's POSIX locks. Closing any descriptor of a file drops the
// locks on it that were taken through the same descriptor table, and the agent may hold SQLite's.
#pragma once

#include <unistd.h>

#include <cerrno>
#include <future>

#include "sdk/cpp/base/error.h"

namespace rehome {

// Gives the calling thread a descriptor table of its own, with only the standard streams in it.
inline Status leave_shared_descriptors() {
  if (::close_range(STDERR_FILENO + 1, ~0U, CLOSE_RANGE_UNSHARE) == 0) return {};
  return os_error(errno, "cannot inspect open files without", "the close_range call of Linux 5.9");
}

// Runs `work`, which returns a Result, on a thread that has done that.
template <class Work>
auto with_own_descriptors(const Work& work) {
  const auto apart = [&]() -> decltype(work()) {
    TRY(leave_shared_descriptors());
    return work();
  };
  return std::async(std::launch::async, apart).get();
}

}  // namespace rehome
