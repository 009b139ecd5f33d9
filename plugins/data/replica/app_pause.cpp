#include "plugins/data/replica/app_pause.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <set>
#include <thread>

#include "plugins/lib/process/helper_program.h"
#include "plugins/lib/process/open_files.h"

namespace rehome::replica {
namespace {

constexpr Duration helper_start_timeout = 10s;
constexpr Duration thread_stop_timeout = 200ms;

struct TaskState {
  char letter = 'X';  // The state, as ps shows it.
  bool has_terminal = false;
};

// `proc` is the /proc directory of a process or a thread.
Result<TaskState> task_state(const Path& proc) {
  constexpr size_t terminal_field = 4;
  const std::string stat = TRY(read_proc_file(proc / "stat")).value_or("");
  const size_t name_end = stat.rfind(") ");
  if (name_end == std::string::npos) return TaskState();
  const auto fields = split(std::string_view(stat).substr(name_end + 2), ' ');
  if (fields.size() <= terminal_field || fields[0].empty()) return TaskState();
  return TaskState{fields[0][0], fields[terminal_field] != "0"};
}

// A thread that is waiting for the disk counts as stopped, since it stops before it runs any more of the
// app's code.
Result<bool> is_stopped(int64_t pid) {
  const Path tasks = text("/proc/{}/task", pid);
  for (const int64_t thread : TRY(list_proc_numbers(tasks)).value_or(std::vector<int64_t>())) {
    const char letter = TRY(task_state(tasks / std::to_string(thread))).letter;
    if (letter == 'R' || letter == 'S') return false;
  }
  return true;
}

Result<bool> may_be_paused(const Process& process) {
  const auto pid = static_cast<pid_t>(process.id.pid);
  if (pid == 1 || pid == ::getpid() || ::kill(pid, 0) != 0) return false;
  const TaskState state = TRY(task_state(process.proc));
  // A shell would move a stopped job to the background.
  const bool is_job = state.has_terminal && ::getpgid(pid) != ::getpgid(static_cast<pid_t>(process.parent));
  return !is_job && state.letter != 'T' && state.letter != 't';
}

Result<bool> has_open_for_writing(const Process& process, const File& database) {
  const struct stat wanted = TRY(database.status());
  const std::string name = "/" + database.path().filename().native();
  for (const Descriptor& descriptor : TRY(descriptors_of(process)).value_or(std::vector<Descriptor>())) {
    struct stat found {};
    if (descriptor.target.ends_with(name) && ::stat(link_of(process, descriptor).c_str(), &found) == 0 &&
        found.st_dev == wanted.st_dev && found.st_ino == wanted.st_ino &&
        TRY(is_open_for_writing(process, descriptor)))
      return true;
  }
  return false;
}

std::set<int64_t> with_descendants(const std::vector<ProcessId>& roots, const std::vector<Process>& all) {
  std::set<int64_t> family;
  for (bool has_grown = true; has_grown;) {
    has_grown = false;
    for (const Process& process : all) {
      if (family.contains(process.parent) || std::ranges::count(roots, process.id) > 0)
        has_grown = family.insert(process.id.pid).second || has_grown;
    }
  }
  return family;
}

}  // namespace

Result<std::vector<ProcessId>> find_writers(const std::vector<ProcessId>& app, const File& database) {
  const std::vector<Process> all = TRY(list_processes());
  const std::set<int64_t> family = with_descendants(app, all);
  std::vector<ProcessId> writers;
  for (const Process& process : all) {
    const bool may_write = family.contains(process.id.pid) || TRY(has_open_for_writing(process, database));
    if (may_write && TRY(may_be_paused(process))) writers.push_back(process.id);
  }
  return writers;
}

Result<std::unique_ptr<AppPause>> AppPause::prepare(const std::vector<ProcessId>& writers) {
  auto pause = std::make_unique<AppPause>();
  Command command{.arguments = {helper_program("app-resumer")}, .environment = Variables()};
  for (const ProcessId& id : writers) {
    std::optional<ProcessHandle> process = TRY(ProcessHandle::open(id));
    if (!process) continue;
    pause->pids_.push_back(id.pid);
    pause->processes_.push_back(std::move(*process));
    command.arguments.push_back(std::to_string(id.pid));
    command.arguments.push_back(std::to_string(id.started));
  }
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    return os_error(errno, "cannot make", "a socket");
  pause->to_helper_ = Fd(ends[0]);
  Fd theirs(ends[1]);
  const File dev_null = TRY(File::open("/dev/null", O_WRONLY));
  pause->helper_.emplace(TRY(spawn(command, {theirs.get(), theirs.get(), dev_null.fd()})));
  theirs = Fd();
  pollfd answer{ends[0], POLLIN};
  char ready = 0;
  if (::poll(&answer, 1, static_cast<int>(helper_start_timeout.count())) != 1 ||
      ::read(ends[0], &ready, 1) != 1)
    return waiting(Code::unavailable,
                   "app-resumer did not start, so the app is not paused for its standby copy");
  return pause;
}

Result<bool> AppPause::begin() {
  paused_for_.emplace();
  for (const ProcessHandle& process : processes_) process.signal(SIGSTOP);
  const Deadline deadline(thread_stop_timeout);
  for (const int64_t pid : pids_) {
    while (!TRY(is_stopped(pid))) {
      if (deadline.passed()) return false;
      std::this_thread::sleep_for(50us);
    }
  }
  return true;
}

Duration AppPause::end() {
  if (!paused_for_) return 0ms;
  // Higher ids go first, which are usually the children.
  std::ranges::reverse(processes_);
  for (const ProcessHandle& process : processes_) process.signal(SIGCONT);
  return std::exchange(paused_for_, std::nullopt)->elapsed() + 1ms;
}

}  // namespace rehome::replica
