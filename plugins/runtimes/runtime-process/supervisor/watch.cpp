#include "plugins/runtimes/runtime-process/supervisor/watch.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>

#include "plugins/runtimes/runtime-process/supervisor/app_log.h"

namespace rehome::runtime {
namespace {

// An exit wakes the supervisor at once. This is for a process that appears with none.
constexpr Duration look_interval = 20ms;

std::string describe_exit(int status) {
  if (WIFSIGNALED(status)) return text("the app was ended by signal {}", WTERMSIG(status));
  return text("the app exited with status {}", WEXITSTATUS(status));
}

// It overwrites the file in place and does not sync it, so that it works on a full disk and takes no time.
void note_exit(const Path& file, const ProcessId& main, int status) {
  const std::string how =
      WIFSIGNALED(status) ? text("signal {}", WTERMSIG(status)) : text("exit status {}", WEXITSTATUS(status));
  if (const Result<File> note = File::open(file, O_WRONLY | O_CREAT))
    std::ignore = note->write_at(0, text("{:<47}\n", exit_note_prefix(main) + how));
}

class Watch {
 public:
  Watch(const Order& order, Tree tree, Fd signals, Fd output)
      : tree_(std::move(tree)),
        stop_timeout_(order.stop_timeout),
        log_(order.log),
        exit_note_(exit_note_beside(order.log)),
        signals_(std::move(signals)),
        output_(std::move(output)) {}

  void run() {
    log_.note(text("starting the app as process {}", tree_.main.pid));
    do {
      if (ending_ && next_look_.passed()) press();
      await_event();
      copy_output();
      take_signals();
    } while (reap());
    copy_output();
  }

 private:
  void await_event() const {
    std::array watched{pollfd{signals_.get(), POLLIN}, pollfd{output_.get(), POLLIN}};
    ::poll(watched.data(), watched.size(), ending_ ? static_cast<int>(next_look_.left().count()) : -1);
  }

  // No more than the pipe holds, so that a flood of output cannot put off a stop.
  void copy_output() {
    std::array<char, 16384> chunk{};
    for (ssize_t left = ::fcntl(output_.get(), F_GETPIPE_SZ); left > 0;) {
      const ssize_t got = ::read(output_.get(), chunk.data(), chunk.size());
      if (got == 0) output_ = Fd();
      if (got <= 0) return;
      log_.append({chunk.data(), static_cast<size_t>(got)});
      left -= got;
    }
  }

  void take_signals() {
    signalfd_siginfo signal{};
    while (::read(signals_.get(), &signal, sizeof signal) > 0) {
      if (signal.ssi_signo != SIGTERM && signal.ssi_signo != SIGINT) continue;
      if (!ending_) log_.note("stopping the app");
      end_within(signal.ssi_code == SI_QUEUE ? Duration(signal.ssi_int) : stop_timeout_);
    }
  }

  // Says whether a child is left. Orphans become children of this process, so with none the tree is gone.
  bool reap() {
    while (true) {
      int status = 0;
      const pid_t pid = ::waitpid(-1, &status, WNOHANG | __WALL);
      if (pid <= 0) return pid == 0;
      next_look_ = Deadline();
      if (pid != tree_.main.pid || std::exchange(main_has_exited_, true)) continue;
      copy_output();
      log_.note(describe_exit(status));
      if (!ending_) note_exit(exit_note_, tree_.main, status);
      if (!ending_) end_within(stop_timeout_);
    }
  }

  void end_within(Duration grace) {
    if (!ending_) ending_.emplace(tree_, grace);
    ending_->shorten_grace(grace);
    next_look_ = Deadline();
  }

  void press() {
    const Duration grace = ending_->grace_left();
    if (grace == 0ms && !std::exchange(has_forced_, true))
      log_.note("stop_timeout is over; killing what is left");
    // What keeps one look from working may be gone by the next.
    std::ignore = ending_->advance();
    next_look_ = Deadline(grace == 0ms ? look_interval : std::min(grace, look_interval));
  }

  Tree tree_;
  Duration stop_timeout_;
  AppLog log_;
  Path exit_note_;
  Fd signals_;
  Fd output_;
  std::optional<Ending> ending_;
  Deadline next_look_;
  bool main_has_exited_ = false;
  bool has_forced_ = false;
};

}  // namespace

Result<Fd> catch_signals() {
  sigset_t caught;
  ::sigemptyset(&caught);
  for (const int number : {SIGCHLD, SIGTERM, SIGINT, SIGHUP, SIGUSR1, SIGUSR2, SIGXFSZ})
    ::sigaddset(&caught, number);
  ::sigprocmask(SIG_BLOCK, &caught, nullptr);
  Fd signals(::signalfd(-1, &caught, SFD_CLOEXEC | SFD_NONBLOCK));
  if (!signals) return os_error(errno, "cannot catch signals in", "the app's supervisor");
  return signals;
}

void watch(const Order& order, const Tree& tree, Fd signals, Fd output) {
  Watch(order, tree, std::move(signals), std::move(output)).run();
}

}  // namespace rehome::runtime
