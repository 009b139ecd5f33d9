// app-supervisor: the parent of one run of one app. It adopts the daemons that the app leaves behind, keeps
// its log, and terminates its whole process tree. It restarts nothing, because only the agent knows whether
// the app may run. supervisor_channel.h describes how it is started.
#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstdio>

#include "plugins/lib/runtime/control_group.h"
#include "plugins/runtimes/runtime-process/supervisor_channel.h"
#include "sdk/cpp/base/time.h"
#include "sdk/internal/os/files.h"
#include "sdk/internal/os/process.h"

namespace rehome::runtime {
namespace {

constexpr off_t log_size_limit = off_t{8} << 20U;

// The app's output on disk. A full log is renamed to NAME.1, replacing the previous one. Output that cannot
// be written is dropped, because a full disk is no reason to block the app.
class AppLog {
 public:
  explicit AppLog(Path path) : path_(std::move(path)) {}

  void append(std::string_view bytes);
  // Appends a line of rehome's own, with the time.
  void note(std::string_view message);

 private:
  void open();
  void rotate();

  Path path_;
  Fd fd_;
  bool line_is_open_ = false;
};

void AppLog::append(std::string_view bytes) {
  struct stat found {};
  if (::fstat(fd_.get(), &found) != 0 || found.st_nlink == 0) {
    open();
    ::fstat(fd_.get(), &found);
  }
  if (found.st_size + std::ssize(bytes) > log_size_limit) rotate();
  std::ignore = ::write(fd_.get(), bytes.data(), bytes.size());
  line_is_open_ = !bytes.ends_with('\n');
}

void AppLog::note(std::string_view message) {
  append(text("{}{} rehome: {}\n", line_is_open_ ? "\n" : "", Time::now(), message));
}

void AppLog::open() {
  fd_ = Fd(::open(path_.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, private_file));
}

void AppLog::rotate() {
  std::rename(path_.c_str(), (path_.native() + ".1").c_str());
  open();
  // If the rename failed, this is still the full log, so empty it.
  std::ignore = ::ftruncate(fd_.get(), 0);
}

// While the app is being stopped, /proc is scanned this often for new processes. An exit wakes the supervisor
// at once.
constexpr Duration scan_interval = 20ms;

std::string describe_exit(int status) {
  if (WIFSIGNALED(status)) return text("the app was ended by signal {}", WTERMSIG(status));
  return text("the app exited with status {}", WEXITSTATUS(status));
}

// Overwrites the file in place and does not sync it, so that this is quick and works on a full disk.
void note_exit(const Path& file, const ProcessId& main, int status, bool is_out_of_memory) {
  std::string how =
      WIFSIGNALED(status) ? text("signal {}", WTERMSIG(status)) : text("exit status {}", WEXITSTATUS(status));
  if (is_out_of_memory) how = "out of memory, " + how;
  if (const Result<File> note = File::open(file, O_WRONLY | O_CREAT))
    std::ignore = note->write_at(0, text("{:<47}\n", exit_note_prefix(main) + how));
}

// Logs the app's output and reaps its processes until none is left. It terminates them all when the main one
// exits, and on SIGTERM, whose value may give the grace period in milliseconds.
class Supervisor {
 public:
  // `oom_kills` is the cgroup's count from before the app began.
  Supervisor(const LaunchRequest& request, Tree tree, Fd signals, Fd output, int64_t oom_kills)
      : tree_(std::move(tree)),
        stop_timeout_(request.stop_timeout),
        log_(request.log),
        exit_note_(exit_note_beside(request.log)),
        signals_(std::move(signals)),
        output_(std::move(output)),
        control_group_(request.control_group),
        oom_kills_(oom_kills) {}

  void run() {
    log_.note(text("starting the app as process {}", tree_.main.pid));
    do {
      if (terminator_ && next_scan_.passed()) signal_tree();
      await_event();
      copy_output();
      take_signals();
    } while (reap());
    copy_output();
  }

 private:
  void await_event() const {
    std::array watched{pollfd{signals_.get(), POLLIN}, pollfd{output_.get(), POLLIN}};
    ::poll(watched.data(), watched.size(), terminator_ ? static_cast<int>(next_scan_.left().count()) : -1);
  }

  // Copies no more than the pipe holds, so that a flood of output cannot delay a stop.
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
      if (!terminator_) log_.note("stopping the app");
      end_within(signal.ssi_code == SI_QUEUE ? Duration(signal.ssi_int) : stop_timeout_);
    }
  }

  // Reaps exited children, and returns true if any child is left. Orphans become children of this process, so
  // with no child the whole tree is gone.
  bool reap() {
    while (true) {
      int status = 0;
      const pid_t pid = ::waitpid(-1, &status, WNOHANG | __WALL);
      if (pid <= 0) return pid == 0;
      next_scan_ = Deadline();
      if (pid != tree_.main.pid || std::exchange(main_has_exited_, true)) continue;
      copy_output();
      // The victim may have been a worker, whose death the main process did not survive.
      const bool is_out_of_memory = status != 0 && oom_kills_in(control_group_) > oom_kills_;
      if (is_out_of_memory)
        log_.note("out of memory: the kernel has killed a process of the app; see `limits`");
      log_.note(describe_exit(status));
      if (!terminator_) note_exit(exit_note_, tree_.main, status, is_out_of_memory);
      if (!terminator_) end_within(stop_timeout_);
    }
  }

  void end_within(Duration grace) {
    if (!terminator_) terminator_.emplace(tree_, grace);
    terminator_->shorten_grace(grace);
    next_scan_ = Deadline();
  }

  void signal_tree() {
    const Duration grace = terminator_->grace_left();
    if (grace == 0ms && !std::exchange(has_forced_, true))
      log_.note("stop_timeout is over; killing what is left");
    // Ignore an error, because the next scan may succeed.
    std::ignore = terminator_->send_due_signals();
    next_scan_ = Deadline(grace == 0ms ? scan_interval : std::min(grace, scan_interval));
  }

  Tree tree_;
  Duration stop_timeout_;
  AppLog log_;
  Path exit_note_;
  Fd signals_;
  Fd output_;
  Path control_group_;
  int64_t oom_kills_;
  std::optional<TreeTerminator> terminator_;
  Deadline next_scan_;
  bool main_has_exited_ = false;
  bool has_forced_ = false;
};

// Blocks the signals that the supervisor handles or that must not end it, and returns a signalfd for them.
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

Result<ProcessId> identify(pid_t pid) {
  const std::optional<Process> process = TRY(find_process(pid));
  if (!process) return waiting(Code::unavailable, "/proc does not show the app's process {}", pid);
  return process->id;
}

// Runs in the forked child, and returns only if the app was not started.
Status become_app(const SupervisorChannel& channel, const LaunchRequest& request, const User& user,
                  ProcessId supervisor, int output) {
  TRY(mark_this_process(request.mark));
  TRY(join_control_group(request.control_group));
  const File nothing = TRY(File::open("/dev/null", O_RDONLY));
  const ProcessId self = TRY(identify(::getpid()));
  TRY(channel.send(LaunchReply{.supervisor = supervisor, .main = self}));
  if (!TRY(channel.receive<LaunchGoAhead>())) return {};
  return become({.arguments = request.arguments,
                 .directory = request.directory,
                 .environment = request.environment,
                 .user = user},
                {nothing.fd(), output, output});
}

Status supervise(SupervisorChannel& channel) {
  const std::optional<LaunchRequest> request = TRY(channel.receive<LaunchRequest>());
  if (!request) return {};
  if (request->version != channel_version) {
    return failure(Code::invalid, "app-supervisor is of another release than the agent; restart the agent");
  }
  ::umask(static_cast<mode_t>(request->umask));
  if (::setsid() < 0 || ::prctl(PR_SET_CHILD_SUBREAPER, 1) != 0) {
    return os_error(errno, "cannot set up", "the app's supervisor");
  }
  Fd signals = TRY(catch_signals());
  const User user = TRY(find_user(request->user));
  Pipe output = TRY(Pipe::make_for(user));
  Tree tree{.mark = request->mark};
  tree.supervisor = TRY(identify(::getpid()));
  const int64_t oom_kills = oom_kills_in(request->control_group);

  const pid_t pid = ::fork();
  if (pid < 0) return os_error(errno, "cannot make a process for", "the app");
  if (pid == 0) return become_app(channel, *request, user, tree.supervisor, output.writer.get());
  channel.close();
  output.writer = Fd();
  // It may have exited already, and then its pid is all that matters.
  tree.main = identify(pid).value_or(ProcessId{.pid = pid});
  Supervisor(*request, tree, std::move(signals), std::move(output.reader), oom_kills).run();
  return {};
}

int run() {
  struct stat input {};
  if (::fstat(STDIN_FILENO, &input) != 0 || !S_ISSOCK(input.st_mode)) {
    std::fputs("app-supervisor is run by the rehome agent; use `rehome instance start`\n", stderr);
    return 2;
  }
  if (::close_range(STDERR_FILENO + 1, ~0U, 0) != 0 || ::chdir("/") != 0) return 1;
  // Fork and exit, so that the supervisor is not a child of the agent.
  if (const pid_t pid = ::fork(); pid != 0) return pid < 0 ? 1 : 0;

  SupervisorChannel channel(Fd(::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)));
  ::dup2(STDERR_FILENO, STDIN_FILENO);
  const Status supervised = supervise(channel);
  if (supervised) return 0;
  const Error& error = supervised.error();
  std::ignore = channel.send(LaunchReply{
      .outcome = error.outcome, .code = error.code, .reason = error.reason, .cause = error.cause});
  return 127;
}

}  // namespace
}  // namespace rehome::runtime

int main() { return rehome::runtime::run(); }
