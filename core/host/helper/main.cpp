// plugin-helper. Its descriptors are a socket to the host, the library to load, and a pipe for its output.
#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>

#include "core/host/helper/warden.h"
#include "core/host/helper/worker.h"
#include "core/host/helper_channel.h"

namespace {

// Leaves the plugin the standard streams that it expects.
int work() {
  constexpr int first_private_descriptor = 3;
  rehome::Fd socket(::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, first_private_descriptor));
  const int library = ::fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, first_private_descriptor);
  const rehome::Fd nothing(::open("/dev/null", O_RDONLY | O_CLOEXEC));
  if (!socket || library < 0 || ::dup2(nothing.get(), STDIN_FILENO) < 0 ||
      ::dup2(STDERR_FILENO, STDOUT_FILENO) < 0)
    return EXIT_FAILURE;
  std::setvbuf(stdout, nullptr, _IOLBF, BUFSIZ);
  // As it is in the agent.
  std::signal(SIGPIPE, SIG_IGN);
  rehome::serve_host(std::move(socket), library);
  return EXIT_SUCCESS;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc == 2 && std::string_view(argv[1]) == rehome::helper_protocol) return rehome::run_warded(work);
  std::fputs("only rehome of the same release runs this program; after an upgrade, restart the agent\n",
             stderr);
  return 2;
}
