#include "core/host/helper/warden.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <thread>

#include "sdk/internal/os/children.h"
#include "sdk/internal/os/spawn.h"

namespace rehome {
namespace {

// A child's id stays its own until it is waited for, so no stranger can be hit.
void kill_with_group(pid_t child) {
  ::kill(-child, SIGKILL);
  ::kill(child, SIGKILL);
}

// Orphans come to this process, whatever group or session they went to, so each round finds the next ones.
void kill_descendants() {
  while (true) {
    pid_t reaped = 1;
    while (reaped > 0) reaped = ::waitpid(-1, nullptr, WNOHANG | __WALL);
    if (reaped < 0) return;
    for (const pid_t child : child_processes()) kill_with_group(child);
    std::this_thread::sleep_for(1ms);
  }
}

// Reaps the orphans that have ended, but not the worker.
bool has_ended(pid_t worker) {
  while (true) {
    siginfo_t ended{};
    if (::waitid(P_ALL, 0, &ended, WEXITED | WNOHANG | WNOWAIT) != 0 || ended.si_pid == worker) return true;
    if (ended.si_pid == 0) return false;
    ::waitpid(ended.si_pid, nullptr, 0);
  }
}

void await_end(const Fd& host, const Fd& signals, pid_t worker) {
  while (!has_ended(worker)) {
    std::array watched{pollfd{host.get(), POLLIN}, pollfd{signals.get(), POLLIN}};
    if (::poll(watched.data(), watched.size(), -1) < 0) continue;
    signalfd_siginfo signal{};
    if (watched[0].revents != 0 || ::read(signals.get(), &signal, sizeof signal) < 0) return;
    if (signal.ssi_signo == SIGTERM) return;
  }
}

}  // namespace

int run_warded(const std::function<int()>& work) {
  sigset_t all;
  sigset_t before;
  ::sigfillset(&all);
  ::sigprocmask(SIG_SETMASK, &all, &before);
  Fd signals(::signalfd(-1, &all, SFD_CLOEXEC));
  // Until the host is watched, its death kills this process. From then on this one must outlive it.
  Fd host = open_process(::getppid());
  if (!signals || !host || ::prctl(PR_SET_PDEATHSIG, 0) != 0 || ::prctl(PR_SET_CHILD_SUBREAPER, 1) != 0)
    return EXIT_FAILURE;

  const pid_t warden = ::getpid();
  const pid_t worker = ::fork();
  if (worker < 0) return EXIT_FAILURE;
  if (worker == 0) {
    signals = Fd();
    host = Fd();
    // In a group of its own, so that a plugin that signals its group does not reach the warden.
    if (::setsid() < 0 || ::prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || ::getppid() != warden)
      ::_exit(EXIT_FAILURE);
    ::sigprocmask(SIG_SETMASK, &before, nullptr);
    ::_exit(work());
  }
  ::close(STDIN_FILENO);
  ::close(STDOUT_FILENO);

  await_end(host, signals, worker);
  kill_with_group(worker);
  int status = 0;
  ::waitpid(worker, &status, 0);
  kill_descendants();
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

}  // namespace rehome
