// app-supervisor: the parent of one run of one app. It adopts the daemons that the app leaves behind, keeps
// its log, and ends its whole tree. It restarts nothing: only the agent knows whether the app may run.
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>

#include "plugins/runtimes/runtime-process/supervisor/watch.h"
#include "sdk/internal/os/spawn.h"

namespace rehome::runtime {
namespace {

constexpr mode_t app_umask = 022;

Result<ProcessId> identify(pid_t pid) {
  const std::optional<Process> process = TRY(find_process(pid));
  if (!process) return waiting(Code::unavailable, "/proc does not show the app's process {}", pid);
  return process->id;
}

// In the child. It returns only if the app was not started.
Status become_app(const Channel& channel, const Order& order, const User& user, ProcessId supervisor,
                  int output) {
  TRY(take_mark(order.mark));
  const File nothing = TRY(File::open("/dev/null", O_RDONLY));
  const ProcessId self = TRY(identify(::getpid()));
  TRY(channel.send(Reply{.supervisor = supervisor, .main = self}));
  if (!TRY(channel.receive<Go>())) return {};
  return become({.arguments = order.arguments,
                 .directory = order.directory,
                 .environment = order.environment,
                 .user = user},
                {nothing.fd(), output, output});
}

Status supervise(Channel& channel) {
  const std::optional<Order> order = TRY(channel.receive<Order>());
  if (!order) return {};
  if (order->version != channel_version) {
    return failure(Code::invalid, "app-supervisor is of another release than the agent; restart the agent");
  }
  ::umask(app_umask);
  if (::setsid() < 0 || ::prctl(PR_SET_CHILD_SUBREAPER, 1) != 0) {
    return os_error(errno, "cannot set up", "the app's supervisor");
  }
  Fd signals = TRY(catch_signals());
  const User user = TRY(find_user(order->user));
  Pipe output = TRY(Pipe::make_for(user));
  Tree tree{.mark = order->mark};
  tree.supervisor = TRY(identify(::getpid()));

  const pid_t pid = ::fork();
  if (pid < 0) return os_error(errno, "cannot make a process for", "the app");
  if (pid == 0) return become_app(channel, *order, user, tree.supervisor, output.writer.get());
  channel.close();
  output.writer = Fd();
  // It may have exited already, and then its pid is all that matters.
  tree.main = identify(pid).value_or(ProcessId{.pid = pid});
  watch(*order, tree, std::move(signals), std::move(output.reader));
  return {};
}

int run() {
  struct stat input {};
  if (::fstat(STDIN_FILENO, &input) != 0 || !S_ISSOCK(input.st_mode)) {
    std::fputs("app-supervisor is run by the rehome agent; use `rehome instance start`\n", stderr);
    return 2;
  }
  // Leaves the agent no child.
  if (const pid_t pid = ::fork(); pid != 0) return pid < 0 ? 1 : 0;

  Channel channel(Fd(::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)));
  ::dup2(STDERR_FILENO, STDIN_FILENO);
  const Status supervised = supervise(channel);
  if (supervised) return 0;
  const Error& error = supervised.error();
  std::ignore = channel.send(
      Reply{.outcome = error.outcome, .code = error.code, .reason = error.reason, .cause = error.cause});
  return 127;
}

}  // namespace
}  // namespace rehome::runtime

int main() { return rehome::runtime::run(); }
