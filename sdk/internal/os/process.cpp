#include "sdk/internal/os/process.h"

#include <fcntl.h>
#include <grp.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <system_error>

#include "sdk/cpp/base/encoding.h"
#include "sdk/internal/os/files.h"

namespace rehome {
namespace {

constexpr Duration cancel_check_interval = 20ms;

// Unlike a pipe, a file in memory can neither block this process nor raise SIGPIPE in it.
Result<File> file_holding(std::string_view bytes) {
  Fd fd(::memfd_create("input", MFD_CLOEXEC));
  if (!fd) return os_error(errno, "cannot make", "a command's input");
  File file(std::move(fd), "a command's input");
  TRY(file.write_at(0, bytes));
  return file;
}

// Reads what is available, but at most one pipe's capacity, so that a command which never stops writing
// cannot keep the caller past its timeout.
void collect(Fd& reader, std::string& bytes, size_t limit) {
  std::array<char, 16384> chunk{};
  for (ssize_t left = reader ? ::fcntl(reader.get(), F_GETPIPE_SZ) : 0; left > 0;) {
    const ssize_t got = ::read(reader.get(), chunk.data(), chunk.size());
    if (got == 0) reader = Fd();
    if (got <= 0) return;
    bytes.append(chunk.data(), std::min(static_cast<size_t>(got), limit - bytes.size()));
    left -= got;
  }
}

Failure unknown_outcome(Code code, std::string reason) {
  return Failure(Error{Outcome::unknown, code, std::move(reason)});
}

constexpr int first_private_descriptor = 3;

enum class StartStep { prepare, switch_user, enter_directory, execute };

// The step at which starting a program failed, and the errno. A forked child sends it through a pipe.
struct StartError {
  StartStep step;
  int number;
};

std::vector<char*> pointers_to(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (std::string& each : strings) pointers.push_back(each.data());
  pointers.push_back(nullptr);
  return pointers;
}

std::string search_path(const Command& command) {
  if (command.environment && command.environment->contains("PATH")) return command.environment->at("PATH");
  const char* own = std::getenv("PATH");
  return own ? own : "/usr/local/bin:/usr/bin:/bin";
}

std::vector<Path> candidate_paths(const Command& command) {
  const std::string& program = command.arguments.front();
  if (program.find('/') != std::string::npos) return {program};
  const std::string path = search_path(command);
  std::vector<Path> candidates;
  for (const std::string_view directory : split(path, ':')) {
    if (!directory.empty()) candidates.push_back(Path(directory) / program);
  }
  return candidates;
}

Result<Path> find_executable(const Command& command) {
  const std::string program = escape_controls(command.arguments.front());
  bool exists = false;
  for (const Path& candidate : candidate_paths(command)) {
    std::error_code absent;
    if (std::filesystem::is_regular_file(candidate, absent) && ::access(candidate.c_str(), X_OK) == 0)
      return candidate;
    exists = exists || std::filesystem::exists(candidate, absent);
  }
  if (exists) return failure(Code::forbidden, "{} is not executable", program);
  return failure(Code::not_found, "{} {}", program,
                 program.find('/') != std::string::npos ? "does not exist" : "is not on the PATH");
}

bool changes_user(const Command& command) {
  if (!command.user) return false;
  return command.user->uid != ::geteuid() || (::geteuid() == 0 && command.user->gid != ::getegid());
}

void reset_signals() {
  for (int number = 1; number < NSIG; ++number) ::signal(number, SIG_DFL);
  sigset_t none;
  ::sigemptyset(&none);
  ::sigprocmask(SIG_SETMASK, &none, nullptr);
}

bool install_streams(const StandardStreams& streams) {
  // Duplicate them first, because one of them may have the number that another is to get.
  std::array sources{streams.input, streams.output, streams.errors};
  for (int& source : sources) source = ::fcntl(source, F_DUPFD_CLOEXEC, first_private_descriptor);
  int target = 0;
  for (const int source : sources) {
    if (::dup2(source, target++) < 0) return false;
  }
  if (::close_range(first_private_descriptor, ~0U, CLOSE_RANGE_CLOEXEC) == 0) return true;
  const int end = ::getdtablesize();
  for (int fd = first_private_descriptor; fd < end; ++fd) ::fcntl(fd, F_SETFD, FD_CLOEXEC);
  return true;
}

// Everything that is needed to exec a command. The constructor does all the work that allocates memory or
// takes a lock, because enter() may run in the forked child of a threaded process.
class PreparedExec {
 public:
  explicit PreparedExec(const Command& command)
      : command_(command), candidates_(candidate_paths(command)), arguments_(command.arguments) {
    for (const auto& [name, value] : command.environment.value_or(Variables())) {
      variables_.push_back(text("{}={}", name, value));
    }
    argv_ = pointers_to(arguments_);
    envp_ = pointers_to(variables_);
    if (changes_user(command)) groups_ = groups_of(*command.user);
  }

  // Sets this process up, and executes the program. Returns only on an error. If `parent` is given, the
  // program is killed when that process dies.
  StartError enter(const StandardStreams& streams, std::optional<pid_t> parent) const {
    if (::setsid() < 0 || !install_streams(streams)) return {StartStep::prepare, errno};
    reset_signals();
    if (changes_user(command_) && !switch_user(*command_.user)) return {StartStep::switch_user, errno};
    // This must follow the change of user, which clears the parent-death signal.
    if (parent && (::prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || ::getppid() != *parent)) {
      return {StartStep::prepare, ESRCH};
    }
    if (!command_.directory.empty() && ::chdir(command_.directory.c_str()) != 0) {
      return {StartStep::enter_directory, errno};
    }
    return {StartStep::execute, execute()};
  }

 private:
  bool switch_user(const User& user) const {
    return ::setgroups(groups_.size(), groups_.data()) == 0 && ::setgid(user.gid) == 0 &&
           ::setuid(user.uid) == 0;
  }

  int execute() const {
    int best_errno = ENOENT;
    for (const Path& candidate : candidates_) {
      ::execve(candidate.c_str(), argv_.data(), command_.environment ? envp_.data() : environ);
      const int number = errno;
      // An error from a PATH directory that the user cannot search says nothing about the program.
      if (candidates_.size() == 1 || ::access(candidate.c_str(), F_OK) == 0) best_errno = number;
    }
    return best_errno;
  }

  const Command& command_;
  std::vector<Path> candidates_;
  std::vector<std::string> arguments_;
  std::vector<std::string> variables_;
  std::vector<char*> argv_;
  std::vector<char*> envp_;
  std::vector<gid_t> groups_;
};

Failure describe_start_error(const Command& command, StartError error) {
  const std::string& program = command.arguments.front();
  const std::string user = command.user ? "the user " + command.user->name : "this user";
  const bool absent = error.number == ENOENT;
  if (error.step == StartStep::prepare)
    return waiting(Code::unavailable, "cannot make a process for {}", program);
  if (error.step == StartStep::switch_user) {
    return failure(Code::invalid, "cannot run {} as {}; run rehome as root or as that user", program, user);
  }
  if (error.step == StartStep::enter_directory) {
    if (absent)
      return failure(Code::not_found, "cannot run {} in {}, which is absent", program, command.directory);
    return failure(Code::invalid, "{} cannot enter {}; check its owner and mode, and those of its parents",
                   user, command.directory);
  }
  if (absent) {
    return failure(Code::not_found, "cannot find {} or its interpreter; install it, or give its full path",
                   program);
  }
  if (error.number == E2BIG)
    return failure(Code::invalid, "a variable or argument of {} is too long", program);
  if (error.number == ETXTBSY)
    return waiting(Code::unavailable, "cannot run {} while it is written", program);
  return failure(Code::invalid, "{} cannot execute {}; check its mode, and that a script begins with #!",
                 user, program);
}

Failure start_failure(const Command& command, StartError error) {
  return caused_by(describe_start_error(command, error), std::generic_category().message(error.number));
}

Status check_command(const Command& command) {
  if (command.arguments.empty() || command.arguments.front().empty()) {
    return failure(Code::invalid, "the command is empty; name a program");
  }
  for (const auto& [name, value] : command.environment.value_or(Variables())) {
    if (value.find('\0') != std::string::npos) {
      return failure(Code::invalid, "the variable {} holds a NUL byte, which no program can be given", name);
    }
  }
  return {};
}

// Forks with all signals blocked in the child, so that none of this process's handlers runs there.
pid_t fork_without_signals() {
  sigset_t all;
  sigset_t before;
  ::sigfillset(&all);
  ::pthread_sigmask(SIG_SETMASK, &all, &before);
  const pid_t pid = ::fork();
  if (pid != 0) ::pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return pid;
}

}  // namespace

Result<Finished> run_command(const Command& command) {
  const Deadline deadline(command.timeout);
  const File input = TRY(file_holding(command.input));
  Pipe output = TRY(Pipe::make_for(command.user));
  Pipe errors = TRY(Pipe::make_for(command.user));
  Child child = TRY(spawn(command, {input.fd(), output.writer.get(), errors.writer.get()}));
  output.writer = Fd();
  errors.writer = Fd();
  const std::string& program = command.arguments.front();
  const Fd process = open_process(child.pid());
  if (!process) return unknown_outcome(Code::unavailable, text("cannot watch {}, so it was killed", program));

  Finished finished;
  while (true) {
    std::array watched{pollfd{process.get(), POLLIN}, pollfd{output.reader.get(), POLLIN},
                       pollfd{errors.reader.get(), POLLIN}};
    ::poll(watched.data(), watched.size(),
           static_cast<int>(std::min(deadline.left(), cancel_check_interval).count()));
    collect(output.reader, finished.output, command.output_limit);
    collect(errors.reader, finished.errors, command.output_limit);
    if (watched.front().revents != 0) break;
    if (command.cancelled && command.cancelled()) {
      return unknown_outcome(Code::cancelled, text("{} was interrupted before it finished", program));
    }
    if (deadline.passed()) {
      return unknown_outcome(Code::unavailable, text("{} did not finish within {}, and was killed", program,
                                                     format_duration(command.timeout)));
    }
  }
  finished.exit_status = TRY(child.wait());
  return finished;
}

Result<Pipe> Pipe::make() {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) return os_error(errno, "cannot make", "a pipe");
  ::fcntl(ends[0], F_SETFL, O_NONBLOCK);
  return Pipe{Fd(ends[0]), Fd(ends[1])};
}

Result<Pipe> Pipe::make_for(const std::optional<User>& user) {
  Pipe pipe = TRY(make());
  // If this fails, switching to the user will fail too, and gives the better message.
  if (user) std::ignore = ::fchown(pipe.writer.get(), user->uid, user->gid);
  return pipe;
}

Fd open_process(pid_t pid) { return Fd(static_cast<int>(::syscall(SYS_pidfd_open, pid, 0))); }

Child::~Child() {
  if (pid_ == 0) return;
  ::kill(-pid_, SIGKILL);
  ::kill(pid_, SIGKILL);
  TEMP_FAILURE_RETRY(::waitpid(pid_, nullptr, 0));
}

Result<int> Child::wait() {
  const pid_t pid = std::exchange(pid_, 0);
  int status = 0;
  if (TEMP_FAILURE_RETRY(::waitpid(pid, &status, 0)) < 0)
    return os_error(errno, "cannot wait for", "a command");
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

Result<Child> spawn(const Command& command, const StandardStreams& streams) {
  TRY(check_command(command));
  const PreparedExec prepared(command);
  Pipe report = TRY(Pipe::make());
  const pid_t parent = ::getpid();
  const pid_t pid = fork_without_signals();
  if (pid < 0) return start_failure(command, {StartStep::prepare, errno});
  if (pid == 0) {
    const int report_fd = ::fcntl(report.writer.get(), F_DUPFD_CLOEXEC, first_private_descriptor);
    const StartError error = prepared.enter(streams, parent);
    ::_exit(::write(report_fd, &error, sizeof error) < 0 ? 126 : 127);
  }
  Child child(pid);
  report.writer = Fd();
  // A successful exec closes the pipe with nothing in it.
  ::fcntl(report.reader.get(), F_SETFL, 0);
  StartError error{};
  if (TEMP_FAILURE_RETRY(::read(report.reader.get(), &error, sizeof error)) > 0) {
    return start_failure(command, error);
  }
  return child;
}

Status become(const Command& command, const StandardStreams& streams) {
  TRY(check_command(command));
  return start_failure(command, PreparedExec(command).enter(streams, std::nullopt));
}

std::vector<pid_t> child_processes() {
  std::vector<pid_t> children;
  siginfo_t any{};
  if (::waitid(P_ALL, 0, &any, WEXITED | WNOHANG | WNOWAIT | __WALL) != 0) return children;
  const std::string self = std::to_string(::getpid());
  for (const std::string& name : list_directory("/proc").value_or(std::vector<std::string>())) {
    if (name.find_first_not_of("0123456789") != std::string::npos) continue;
    const std::string stat = read_file(Path("/proc") / name / "stat").value_or("");
    // The program's name may contain any character. The state and the parent's pid follow its last ')'.
    const auto fields = split(std::string_view(stat).substr(stat.rfind(')') + 1), ' ');
    if (fields.size() > 2 && fields[2] == self) children.push_back(std::stoi(name));
  }
  return children;
}

std::vector<std::string> interpreters_of(const Path& script) {
  std::string head(256, '\0');
  const Result<File> file = File::open(script, O_RDONLY | O_NONBLOCK);
  head.resize(file ? file->read_at(0, head).value_or(0) : 0);
  if (!head.starts_with("#!")) return {};
  const std::string line = replace_all(head.substr(2, head.find('\n') - 2), "\t", " ");
  std::vector<std::string> words;
  for (const std::string_view word : split(line, ' ')) {
    if (!word.empty()) words.emplace_back(word);
  }
  const bool uses_env = words.size() > 1 && Path(words[0]).filename() == "env" && !words[1].starts_with('-');
  words.resize(std::min<size_t>(words.size(), uses_env ? 2 : 1));
  return words;
}

Status check_runnable(const Command& command) {
  const Path program = TRY(find_executable(command));
  for (const std::string& name : interpreters_of(program)) {
    if (name.ends_with('\r'))
      return failure(Code::invalid, "{} has CRLF line ends, which Linux cannot run; save it with LF",
                     program);
    const Result<Path> found = find_executable({.arguments = {name}, .environment = command.environment});
    if (!found)
      return failure(found.error().code, "the interpreter of {} is missing: {}", program, found.error());
  }
  return {};
}

}  // namespace rehome
