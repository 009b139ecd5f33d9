// app-exec: the parent of one command of `rehome instance exec`, which replaces itself with this program. It
// runs the command as exec_plan.h describes, passes signals and the terminal on, and exits with the command's
// status. Like app-supervisor, it ends the whole tree when the command exits or the runtime stops the app.
#include <fcntl.h>
#include <grp.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>

#include "plugins/lib/runtime/app_exec/terminal.h"
#include "plugins/lib/runtime/control_group.h"
#include "plugins/lib/runtime/exec_plan.h"
#include "plugins/lib/runtime/process_tree.h"
#include "sdk/cpp/base/encoding.h"

namespace rehome::runtime {
namespace {

// The exit statuses of env(1) and of the shells.
constexpr int cannot_set_up = 125;
constexpr int cannot_execute = 126;
constexpr int not_found = 127;
constexpr int killed_by = 128;

constexpr Duration scan_interval = 20ms;

void complain(std::string_view sentence) {
  std::fputs(text("rehome: {}\n", escape_controls(sentence)).c_str(), stderr);
}

Status enter_mounts_of(ProcessId id) {
  const File mounts = TRY(File::open(text("/proc/{}/ns/mnt", id.pid), O_RDONLY));
  if (!TRY(is_alive(id))) return failure(Code::unavailable, "the service has just ended; try again");
  if (::setns(mounts.fd(), CLONE_NEWNS) != 0) return os_error(errno, "cannot enter", "the service's mounts");
  return {};
}

Status switch_user(const ExecPlan& plan) {
  const auto uid = static_cast<uid_t>(plan.uid);
  if (::geteuid() != 0 && ::geteuid() == uid) return {};
  const std::vector<gid_t> groups(plan.groups.begin(), plan.groups.end());
  if (::setgroups(groups.size(), groups.data()) == 0 && ::setgid(static_cast<gid_t>(plan.gid)) == 0 &&
      ::setuid(uid) == 0)
    return {};
  return failure(Code::forbidden, "cannot become the app's user, {}; run this as root", plan.uid);
}

// Runs in the forked child.
Status prepare_command(const ExecPlan& plan, const TerminalRelay& terminal) {
  if (::setsid() < 0) return os_error(errno, "cannot make a session for", "the command");
  TRY(mark_this_process(plan.mark));
  TRY(terminal.attach());
  TRY(join_control_group(plan.control_group));
  if (plan.mounts) TRY(enter_mounts_of(*plan.mounts));
  // Whatever else the operator's shell has left open is not for the tenant.
  if (::close_range(STDERR_FILENO + 1, ~0U, 0) != 0) return os_error(errno, "cannot close", "descriptors");
  TRY(switch_user(plan));
  ::umask(static_cast<mode_t>(plan.umask));
  if (::chdir(plan.directory.c_str()) != 0) return os_error(errno, "cannot enter", plan.directory.native());
  for (int number = 1; number < NSIG; ++number) ::signal(number, SIG_DFL);
  sigset_t none;
  ::sigemptyset(&none);
  ::sigprocmask(SIG_SETMASK, &none, nullptr);
  return {};
}

[[noreturn]] void become_command(const ExecPlan& plan, const TerminalRelay& terminal, char** arguments) {
  if (const Status prepared = prepare_command(plan, terminal); !prepared) {
    complain(prepared.error().str());
    ::_exit(cannot_set_up);
  }
  std::vector<char*> variables;
  for (char** each = environ; *each != nullptr; ++each) {
    if (std::string_view(*each).starts_with(exec_variable_prefix))
      variables.push_back(*each + exec_variable_prefix.size());
  }
  variables.push_back(nullptr);
  environ = variables.data();
  ::execvp(arguments[0], arguments);
  const int number = errno;
  complain(os_error(number, "cannot run", arguments[0]).value().str());
  ::_exit(number == ENOENT ? not_found : cannot_execute);
}

// Looks after the command until its whole tree is gone.
class Session {
 public:
  Session(Tree tree, Fd signals, TerminalRelay& terminal)
      : tree_(std::move(tree)), signals_(std::move(signals)), terminal_(terminal) {}

  void run() {
    while (reap()) {
      if (terminator_ && next_scan_.passed()) {
        // Ignore an error, because the next scan may succeed.
        std::ignore = terminator_->send_due_signals();
        next_scan_ = Deadline(scan_interval);
      }
      const std::array<pollfd, 2> relayed = terminal_.watched();
      std::array watched{relayed[0], relayed[1], pollfd{signals_.get(), POLLIN}};
      ::poll(watched.data(), watched.size(), terminator_ ? static_cast<int>(next_scan_.left().count()) : -1);
      terminal_.relay({watched[0], watched[1]});
      take_signals();
    }
    terminal_.drain();
  }

  bool was_stopped() const { return was_stopped_; }
  // A command that was cut short has not succeeded, whatever it says.
  int exit_status() const { return was_stopped_ && status_ == 0 ? killed_by + SIGTERM : *status_; }

 private:
  void take_signals() {
    signalfd_siginfo signal{};
    while (::read(signals_.get(), &signal, sizeof signal) > 0) {
      const auto number = static_cast<int>(signal.ssi_signo);
      if (number == SIGWINCH) {
        terminal_.copy_size();
      } else if (number == SIGTERM && signal.ssi_code == SI_QUEUE) {
        was_stopped_ = was_stopped_ || !status_;
        // An interactive shell ignores SIGTERM.
        if (terminal_.is_open()) signal_command(SIGHUP);
        end_within(Duration(signal.ssi_int));
      } else if (number != SIGCHLD && number != SIGPIPE) {
        signal_command(number);
        if (number == SIGHUP) end_within(exec_grace);
      }
    }
  }

  // Until the command has been reaped, its id cannot be another's. It has no group just after the fork.
  void signal_command(int number) const {
    const auto pid = static_cast<pid_t>(tree_.main.pid);
    if (!status_ && ::kill(-pid, number) != 0) ::kill(pid, number);
  }

  // Returns true if any child is left.
  bool reap() {
    while (true) {
      int status = 0;
      const pid_t pid = ::waitpid(-1, &status, WNOHANG | __WALL);
      if (pid <= 0) return pid == 0;
      if (pid != tree_.main.pid || status_) continue;
      status_ = WIFSIGNALED(status) ? killed_by + WTERMSIG(status) : WEXITSTATUS(status);
      end_within(exec_grace);
    }
  }

  void end_within(Duration grace) {
    if (!terminator_) terminator_.emplace(tree_, grace);
    terminator_->shorten_grace(grace);
    next_scan_ = Deadline();
  }

  Tree tree_;
  Fd signals_;
  TerminalRelay& terminal_;
  std::optional<TreeTerminator> terminator_;
  Deadline next_scan_;
  std::optional<int> status_;
  bool was_stopped_ = false;
};

Result<Fd> catch_signals() {
  sigset_t caught;
  ::sigemptyset(&caught);
  for (const int number : {SIGCHLD, SIGTERM, SIGINT, SIGQUIT, SIGHUP, SIGUSR1, SIGUSR2, SIGWINCH, SIGPIPE})
    ::sigaddset(&caught, number);
  ::sigprocmask(SIG_BLOCK, &caught, nullptr);
  // If SIGCHLD came ignored, there would be no exit status to collect.
  ::signal(SIGCHLD, SIG_DFL);
  Fd signals(::signalfd(-1, &caught, SFD_CLOEXEC | SFD_NONBLOCK));
  if (!signals || ::prctl(PR_SET_CHILD_SUBREAPER, 1) != 0)
    return os_error(errno, "cannot set up", "app-exec");
  return signals;
}

struct Ending {
  int exit_status;
  bool was_stopped;
};

Result<Ending> run_command_of(const ExecPlan& plan, char** arguments) {
  Fd signals = TRY(catch_signals());
  const std::optional<Process> self = TRY(find_process(::getpid()));
  if (!self) return waiting(Code::unavailable, "/proc does not show this process");
  TerminalRelay terminal;
  TRY(terminal.open(static_cast<uid_t>(plan.uid)));
  const pid_t pid = ::fork();
  if (pid < 0) return os_error(errno, "cannot make a process for", "the command");
  if (pid == 0) become_command(plan, terminal, arguments);

  // It may have exited already, and then its pid is all that matters.
  const std::optional<Process> main = find_process(pid).value_or(std::nullopt);
  terminal.begin();
  Session session(
      {.supervisor = self->id, .main = main ? main->id : ProcessId{.pid = pid}, .mark = plan.mark},
      std::move(signals), terminal);
  session.run();
  return Ending{session.exit_status(), session.was_stopped()};
}

int run(char** arguments) {
  const char* written = std::getenv(exec_plan_variable);
  const Result<ExecPlan> plan = parse_json(written != nullptr ? written : "").and_then(decode<ExecPlan>);
  if (!plan || arguments[0] == nullptr) {
    complain("app-exec is run by `rehome instance exec`");
    return cannot_set_up;
  }
  const Result<Ending> ending = run_command_of(*plan, arguments);
  ::unlink(plan->entry.c_str());
  if (!ending) complain(ending.error().str());
  if (ending && ending->was_stopped)
    complain("the command was ended, because the instance is being stopped, restarted or moved");
  return ending ? ending->exit_status : cannot_set_up;
}

}  // namespace
}  // namespace rehome::runtime

int main(int count, char** arguments) { return count > 0 ? rehome::runtime::run(arguments + 1) : 1; }
