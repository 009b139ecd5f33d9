#include "plugins/lib/process/processes.h"

#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <charconv>
#include <csignal>
#include <memory>

#include "sdk/internal/os/process.h"

namespace rehome {
namespace {

// Positions in /proc/PID/stat, counted from the field after the name.
namespace field {
constexpr size_t state = 0;
constexpr size_t parent = 1;
constexpr size_t flags = 6;
constexpr size_t threads = 17;
constexpr size_t started = 19;
}  // namespace field

constexpr int64_t forked_without_exec = 0x40;
constexpr int64_t kernel_thread = 0x200000;

int64_t number_in(std::string_view digits) {
  int64_t number = -1;
  std::from_chars(digits.begin(), digits.end(), number);
  return number;
}

template <class T>
Result<std::optional<T>> nothing_if_gone(int number, const Path& path) {
  if (number == ENOENT || number == ESRCH || number == EACCES || number == EPERM) return std::nullopt;
  return os_error(number, "cannot read", path.native());
}

// A process whose first thread has ended looks like a zombie, but its other threads still work.
Result<Path> directory_of_live_thread(const Path& proc, int64_t pid) {
  const auto threads = TRY(list_proc_numbers(proc / "task"));
  for (const int64_t thread : threads.value_or(std::vector<int64_t>())) {
    if (thread != pid) return proc / "task" / std::to_string(thread);
  }
  return proc;
}

}  // namespace

Result<std::optional<std::string>> read_proc_file(const Path& path) {
  const Fd fd(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!fd) return nothing_if_gone<std::string>(errno, path);
  std::string bytes;
  std::array<char, 4096> chunk{};
  while (const ssize_t got = TEMP_FAILURE_RETRY(::read(fd.get(), chunk.data(), chunk.size()))) {
    if (got < 0) return nothing_if_gone<std::string>(errno, path);
    bytes.append(chunk.data(), static_cast<size_t>(got));
  }
  return bytes;
}

Result<std::optional<std::vector<int64_t>>> list_proc_numbers(const Path& directory) {
  const std::unique_ptr<DIR, int (*)(DIR*)> stream(::opendir(directory.c_str()), ::closedir);
  if (!stream) return nothing_if_gone<std::vector<int64_t>>(errno, directory);
  std::vector<int64_t> numbers;
  for (errno = 0; const dirent* entry = ::readdir(stream.get()); errno = 0) {
    const int64_t number = number_in(entry->d_name);
    if (number >= 0) numbers.push_back(number);
  }
  if (errno != 0) return nothing_if_gone<std::vector<int64_t>>(errno, directory);
  return numbers;
}

Result<std::optional<Process>> find_process(int64_t pid) {
  Path proc = text("/proc/{}", pid);
  const std::string stat = TRY(read_proc_file(proc / "stat")).value_or("");
  if (stat.empty()) return std::nullopt;
  // The name may hold any byte, brackets among them.
  const size_t open = stat.find('(');
  const size_t close = stat.rfind(") ");
  const auto fields =
      split(open < close && close < stat.size() ? std::string_view(stat).substr(close + 2) : "", ' ');
  if (fields.size() <= field::started) return waiting(Code::corrupt, "cannot understand {}/stat", proc);

  const int64_t flags = number_in(fields[field::flags]);
  if ((flags & kernel_thread) != 0) return std::nullopt;
  if (fields[field::state] == "Z" || fields[field::state] == "X") {
    if (number_in(fields[field::threads]) <= 1) return std::nullopt;
    proc = TRY(directory_of_live_thread(proc, pid));
  }
  return Process{.id = {pid, number_in(fields[field::started])},
                 .parent = number_in(fields[field::parent]),
                 .name = stat.substr(open + 1, close - open - 1),
                 .has_executed = (flags & forked_without_exec) == 0,
                 .proc = std::move(proc)};
}

Result<bool> is_alive(ProcessId id) {
  const std::optional<Process> found = TRY(find_process(id.pid));
  return found && found->id == id;
}

Result<std::string> control_group_of(const Path& proc) {
  const std::string groups = TRY(read_proc_file(proc / "cgroup")).value_or("");
  for (const std::string_view line : split(groups, '\n')) {
    if (line.starts_with("0::")) return std::string(line.substr(3));
  }
  return "";
}

Result<std::vector<Process>> list_processes() {
  const auto pids = TRY(list_proc_numbers("/proc"));
  if (!pids || pids->empty()) return waiting(Code::unavailable, "cannot list processes; mount /proc");
  std::vector<Process> processes;
  for (const int64_t pid : *pids) {
    if (std::optional<Process> process = TRY(find_process(pid))) processes.push_back(std::move(*process));
  }
  return processes;
}

Result<std::optional<ProcessHandle>> ProcessHandle::open(ProcessId id) {
  Fd fd = open_process(static_cast<pid_t>(id.pid));
  const int number = errno;
  // If the process is alive now, it also had the pid when the descriptor was opened.
  if (!TRY(is_alive(id))) return std::nullopt;
  if (!fd) return os_error(number, "cannot watch the process", std::to_string(id.pid));
  return ProcessHandle(std::move(fd));
}

void ProcessHandle::signal(int number) const {
  ::syscall(SYS_pidfd_send_signal, fd_.get(), number, nullptr, 0);
}

void ProcessHandle::signal(int number, int value) const {
  siginfo_t info{};
  info.si_signo = number;
  info.si_code = SI_QUEUE;
  info.si_value.sival_int = value;
  ::syscall(SYS_pidfd_send_signal, fd_.get(), number, &info, 0);
}

bool ProcessHandle::await_exit(Duration patience) const {
  pollfd watched{fd_.get(), POLLIN};
  return ::poll(&watched, 1, static_cast<int>(patience.count())) > 0;
}

}  // namespace rehome
