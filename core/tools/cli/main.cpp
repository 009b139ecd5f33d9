#include <malloc.h>

#include <csignal>

#include "core/tools/cli/commands.h"

int main(int argc, char** argv) {
  // A reader or a client that goes away shows as an error on the write.
  std::signal(SIGPIPE, SIG_IGN);
  // Threads come and go with each turn. An arena for each would keep segments' buffers many times over.
  ::mallopt(M_ARENA_MAX, 1);
  return static_cast<int>(rehome::run_command_line({argv + 1, argv + argc}));
}
