// Runs part of a test in child processes, for tests of concurrent access.
#pragma once

#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <exception>
#include <functional>
#include <vector>

namespace rehome::testing {

// Forks `count` children that each call `work` with their index. Returns how many finished without throwing.
inline int finished_in_processes(int count, const std::function<void(int)>& work) {
  std::vector<pid_t> children;
  for (int index = 0; index < count; ++index) {
    children.push_back(::fork());
    if (children.back() != 0) continue;
    try {
      work(index);
    } catch (const std::exception& error) {
      std::fprintf(stderr, "%s\n", error.what());
      ::_exit(1);
    }
    ::_exit(0);
  }
  int finished = 0;
  for (const pid_t child : children) {
    int status = -1;
    if (child > 0 && ::waitpid(child, &status, 0) == child && status == 0) ++finished;
  }
  return finished;
}

}  // namespace rehome::testing
