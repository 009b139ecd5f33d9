// app-resumer: resumes a paused app if the agent dies or hangs. Its arguments are pairs of a process id and
// that process's start time. The agent kills it after resuming the app itself.
#include <poll.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <span>

#include "plugins/data/replica/app_pause.h"

int main(int count, char** arguments) {
  using namespace rehome;
  // This process must outlive the agent. It was spawned with a parent-death signal, and a service manager may
  // send SIGTERM to both.
  if (::prctl(PR_SET_PDEATHSIG, 0) != 0 || std::signal(SIGTERM, SIG_IGN) == SIG_ERR) return 1;
  const std::span words(arguments, static_cast<size_t>(count));
  std::vector<ProcessHandle> processes;
  for (size_t i = 1; i + 1 < words.size(); i += 2) {
    const ProcessId id{std::strtoll(words[i], nullptr, 10), std::strtoll(words[i + 1], nullptr, 10)};
    Result<std::optional<ProcessHandle>> process = ProcessHandle::open(id);
    if (!process) return 1;
    if (*process) processes.push_back(std::move(**process));
  }
  if (::write(STDOUT_FILENO, "\n", 1) != 1) return 1;
  pollfd agent{STDIN_FILENO, POLLIN};
  ::poll(&agent, 1, static_cast<int>((replica::longest_pause + 2s).count()));
  for (const ProcessHandle& process : processes) process.signal(SIGCONT);
  return 0;
}
