// The caller forks a supervisor, which forks the worker. The supervisor runs none of the work's code, so it
// can always adopt and kill the processes that the worker leaves behind, even after the caller was killed.
#include "core/tools/verify/subprocess.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstring>

#include "sdk/internal/os/process.h"

namespace rehome::verify {

// Memory that all three processes share. Unlike a pipe, it survives a plugin that closes descriptors.
struct SharedState {
  template <size_t capacity>
  class TextBuffer {
   public:
    void write(std::string_view words) { length_ = words.copy(bytes_.data(), capacity); }
    std::string read() const { return {bytes_.data(), std::min(length_, capacity)}; }

   private:
    size_t length_;
    std::array<char, capacity> bytes_;
  };

  std::atomic<Deadline> step_ends;
  Duration limit;
  TextBuffer<256> step;
  TextBuffer<size_t{1} << 20U> answer;
  TextBuffer<size_t{1} << 16U> report;
  std::atomic<bool> has_reported;
  std::atomic<bool> is_asked_to_end;
  TextBuffer<1024> ending;       // How the worker ended. It is used if there is no answer.
  TextBuffer<1024> setup_error;  // Why the work could not be run.
};

namespace {

constexpr int poll_interval_ms = 20;
constexpr size_t output_tail_limit = 4096;
// A longer line is left out rather than cut, because half a secret could not be redacted.
constexpr size_t longest_last_line = 300;

[[noreturn]] void do_work(const WorkerContext& worker, SharedState& shared, int output,
                          const std::function<Value(const WorkerContext&)>& work) {
  const rlimit no_core{0, 0};
  ::setrlimit(RLIMIT_CORE, &no_core);
  ::setpgid(0, 0);
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);
  ::dup2(output, STDOUT_FILENO);
  ::dup2(output, STDERR_FILENO);
  ::dup2(::open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
  if (::chdir(worker.scratch().c_str()) == 0) {
    shared.answer.write(to_json(work(worker)));
  } else {
    shared.setup_error.write(text("cannot enter {}", worker.scratch()));
  }
  ::_exit(0);
}

void read_output_tail(Fd& output, std::string& tail) {
  std::array<char, 65536> chunk{};
  const ssize_t got = output ? ::read(output.get(), chunk.data(), chunk.size()) : -1;
  if (got == 0) output = Fd();
  if (got > 0) tail.append(chunk.data(), static_cast<size_t>(got));
  tail.erase(0, tail.size() - std::min(tail.size(), output_tail_limit));
}

// Reaps the children that have ended, and returns true if the worker is among them.
bool reap_until(pid_t worker, int& status) {
  for (pid_t ended = 0; (ended = ::waitpid(-1, &status, WNOHANG)) != 0;) {
    if (ended == worker || ended < 0) return true;
  }
  return false;
}

// Waits until the worker ends or exceeds its limit. Returns what happened, as the start of a sentence.
std::string await_end(pid_t worker, pid_t caller, const SharedState& shared, Fd& output, std::string& tail) {
  const Fd process = open_process(worker);
  int status = 0;
  while (!reap_until(worker, status)) {
    if (shared.step_ends.load().passed() || ::getppid() != caller)
      return text("it took more than {}", format_duration(shared.limit));
    std::array watched{pollfd{process.get(), POLLIN}, pollfd{output.get(), POLLIN}};
    ::poll(watched.data(), watched.size(), poll_interval_ms);
    read_output_tail(output, tail);
  }
  read_output_tail(output, tail);
  return WIFSIGNALED(status) ? text("it crashed ({})", ::strsignal(WTERMSIG(status)))
                             : text("it ended the process with status {}", WEXITSTATUS(status));
}

// This process is a subreaper, so it adopts the children of each process that it kills.
void end_descendants() {
  for (std::vector<pid_t> left = child_processes(); !left.empty(); left = child_processes()) {
    for (const pid_t child : left) ::kill(child, SIGKILL);
    for (const pid_t child : left) ::waitpid(child, nullptr, 0);
  }
}

Result<Path> make_scratch(const char* purpose) {
  std::error_code error;
  const Path parent = std::filesystem::canonical(std::filesystem::temp_directory_path(error), error);
  if (error) return failure(Code::unavailable, "there is no directory for scratch files; set TMPDIR");
  std::string name = parent / text("rehome-{}-XXXXXX", purpose);
  if (::mkdtemp(name.data()) == nullptr)
    return os_error(errno, "cannot make a directory in", parent.native());
  return name;
}

Status supervise(SharedState& shared, pid_t caller, const char* purpose,
                 const std::function<Value(const WorkerContext&)>& work) {
  ::setsid();
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);
  std::signal(SIGCHLD, SIG_DFL);
  Pipe output = TRY(Pipe::make());
  const WorkerContext worker(shared, TRY(make_scratch(purpose)));
  worker.begin_step("its loading", shared.limit);
  const pid_t pid = ::fork();
  if (pid == 0) do_work(worker, shared, output.writer.get(), work);
  Status forked = pid > 0 ? Status() : os_error(errno, "cannot make", "a process");
  if (forked) {
    output.writer = Fd();
    std::string tail;
    const std::string end = await_end(pid, caller, shared, output.reader, tail);
    end_descendants();
    const std::string last_line(split(trim(tail), '\n').back());
    const bool is_shown = !last_line.empty() && last_line.size() <= longest_last_line;
    shared.ending.write(text("{} during {}{}", end, shared.step.read(),
                             is_shown ? text(", having printed '{}'", last_line) : ""));
  }
  std::error_code left_in_place;
  std::filesystem::remove_all(worker.scratch(), left_in_place);
  return forked;
}

void attend(pid_t supervisor, SharedState& shared, const ParentCallbacks& callbacks) {
  while (TEMP_FAILURE_RETRY(::waitpid(supervisor, nullptr, callbacks.wants_end ? WNOHANG : 0)) == 0) {
    if (shared.has_reported.exchange(false))
      callbacks.on_report(parse_json(shared.report.read()).value_or(Value()));
    if (callbacks.wants_end()) shared.is_asked_to_end = true;
  }
}

}  // namespace

void WorkerContext::begin_step(std::string_view step, Duration limit) const {
  shared_->step_ends = Deadline(limit);
  shared_->limit = limit;
  shared_->step.write(step);
}

// NOLINTNEXTLINE(readability-convert-member-functions-to-static): only a worker may call it.
void WorkerContext::leave_orphans_to_supervisor() const { ::prctl(PR_SET_CHILD_SUBREAPER, 0); }

void WorkerContext::report(const Value& value) const {
  shared_->report.write(to_json(value));
  shared_->has_reported = true;
}

bool WorkerContext::is_asked_to_end() const { return shared_->is_asked_to_end; }

Result<Value> run_in_subprocess(Duration first_limit, const std::function<Value(const WorkerContext&)>& work,
                                const ParentCallbacks& callbacks) {
  void* memory =
      ::mmap(nullptr, sizeof(SharedState), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) return os_error(errno, "cannot map", "memory");
  const auto unmap = [](SharedState* mapped) { ::munmap(mapped, sizeof(SharedState)); };
  const std::unique_ptr<SharedState, decltype(unmap)> shared(static_cast<SharedState*>(memory));
  shared->limit = first_limit;

  const pid_t caller = ::getpid();
  const pid_t supervisor = ::fork();
  if (supervisor < 0) return os_error(errno, "cannot make", "a process");
  if (supervisor == 0) {
    const Status watched = supervise(*shared, caller, callbacks.name, work);
    if (!watched) shared->setup_error.write(watched.error().str());
    ::_exit(0);
  }
  attend(supervisor, *shared, callbacks);
  if (const std::string why = shared->setup_error.read(); !why.empty())
    return failure(Code::unavailable, "{}", why);
  if (Result<Value> answer = parse_json(shared->answer.read())) return answer;
  const std::string ending = shared->ending.read();
  return Failure(Error{Outcome::unknown, Code::other, ending.empty() ? "it killed its parent" : ending});
}

}  // namespace rehome::verify
