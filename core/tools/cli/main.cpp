// The entry point of the `rehome` program.
#include <malloc.h>

#include <csignal>

#include "core/tools/cli/commands.h"

int main(int argc, char** argv) {
  // Let a write to a closed pipe or socket return an error instead of killing the process.
  std::signal(SIGPIPE, SIG_IGN);
  // The agent starts many short-lived threads. With a malloc arena for each, every arena would keep its own
  // segment-sized buffers.
  ::mallopt(M_ARENA_MAX, 1);
  return static_cast<int>(rehome::run_command_line({argv + 1, argv + argc}));
}
