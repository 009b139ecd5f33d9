// The caller forks a warden, which forks the work. The warden runs none of the work's code, so it can always
// adopt and end what the work leaves, even after the caller was killed.
#include "core/tools/verify/apart.h"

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

#include "sdk/internal/os/children.h"
#include "sdk/internal/os/spawn.h"

namespace rehome::verify {

// Memory that all three processes share. Unlike a pipe, it survives a plugin that closes descriptors.
struct Board {
  template <size_t capacity>
  class Slate {
   public:
    void write(std::string_view words) { length_ = words.copy(bytes_.data(), capacity); }
    std::string read() const { return {bytes_.data(), std::min(length_, capacity)}; }

   private:
    size_t length_;
    std::array<char, capacity> bytes_;
  };

  std::atomic<Deadline> step_ends;
  Duration limit;
  Slate<256> step;
  Slate<size_t{1} << 20U> answer;
  Slate<1024> mishap;
  Slate<1024> obstacle;
};

namespace {

constexpr int look_interval_ms = 20;
constexpr size_t last_words_limit = 4096;
// A longer one is left out, not cut: half a secret could not be redacted.
constexpr size_t longest_last_line = 300;

[[noreturn]] void do_work(const Cell& cell, Board& board, int output,
                          const std::function<Value(const Cell&)>& work) {
  const rlimit no_core{0, 0};
  ::setrlimit(RLIMIT_CORE, &no_core);
  ::setpgid(0, 0);
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);
  ::dup2(output, STDOUT_FILENO);
  ::dup2(output, STDERR_FILENO);
  ::dup2(::open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
  if (::chdir(cell.scratch().c_str()) == 0) {
    board.answer.write(to_json(work(cell)));
  } else {
    board.obstacle.write(text("cannot enter {}", cell.scratch()));
  }
  ::_exit(0);
}

void keep_last_words(Fd& output, std::string& words) {
  std::array<char, 65536> chunk{};
  const ssize_t got = output ? ::read(output.get(), chunk.data(), chunk.size()) : -1;
  if (got == 0) output = Fd();
  if (got > 0) words.append(chunk.data(), static_cast<size_t>(got));
  words.erase(0, words.size() - std::min(words.size(), last_words_limit));
}

// How the work ended, as the start of a sentence.
std::string await_end(pid_t worker, pid_t caller, const Board& board, Fd& output, std::string& words) {
  const Fd process = open_process(worker);
  int status = 0;
  while (::waitpid(worker, &status, WNOHANG) == 0) {
    if (board.step_ends.load().passed() || ::getppid() != caller)
      return text("it took more than {}", format_duration(board.limit));
    std::array watched{pollfd{process.get(), POLLIN}, pollfd{output.get(), POLLIN}};
    ::poll(watched.data(), watched.size(), look_interval_ms);
    keep_last_words(output, words);
  }
  keep_last_words(output, words);
  return WIFSIGNALED(status) ? text("it crashed ({})", ::strsignal(WTERMSIG(status)))
                             : text("it ended the process with status {}", WEXITSTATUS(status));
}

// Each one that ends leaves its own children to this process.
void end_descendants() {
  for (std::vector<pid_t> left = child_processes(); !left.empty(); left = child_processes()) {
    for (const pid_t child : left) ::kill(child, SIGKILL);
    for (const pid_t child : left) ::waitpid(child, nullptr, 0);
  }
}

Result<Path> make_scratch() {
  std::error_code error;
  const Path parent = std::filesystem::canonical(std::filesystem::temp_directory_path(error), error);
  if (error) return failure(Code::unavailable, "there is no directory for scratch files; set TMPDIR");
  std::string name = parent / "rehome-verify-XXXXXX";
  if (::mkdtemp(name.data()) == nullptr)
    return os_error(errno, "cannot make a directory in", parent.native());
  return name;
}

Status watch_over(Board& board, pid_t caller, const std::function<Value(const Cell&)>& work) {
  ::setsid();
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);
  std::signal(SIGCHLD, SIG_DFL);
  Pipe output = TRY(Pipe::make());
  const Cell cell(board, TRY(make_scratch()));
  cell.begin("its loading", board.limit);
  const pid_t worker = ::fork();
  if (worker == 0) do_work(cell, board, output.writer.get(), work);
  Status forked = worker > 0 ? Status() : os_error(errno, "cannot make", "a process");
  if (forked) {
    output.writer = Fd();
    std::string words;
    const std::string end = await_end(worker, caller, board, output.reader, words);
    end_descendants();
    const std::string last_line(split(trim(words), '\n').back());
    const bool is_shown = !last_line.empty() && last_line.size() <= longest_last_line;
    board.mishap.write(text("{} during {}{}", end, board.step.read(),
                            is_shown ? text(", having printed '{}'", last_line) : ""));
  }
  std::error_code left_in_place;
  std::filesystem::remove_all(cell.scratch(), left_in_place);
  return forked;
}

}  // namespace

void Cell::begin(std::string_view step, Duration limit) const {
  board_->step_ends = Deadline(limit);
  board_->limit = limit;
  board_->step.write(step);
}

Result<Value> run_apart(Duration first_limit, const std::function<Value(const Cell&)>& work) {
  void* shared = ::mmap(nullptr, sizeof(Board), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (shared == MAP_FAILED) return os_error(errno, "cannot map", "memory");
  const auto unmap = [](Board* mapped) { ::munmap(mapped, sizeof(Board)); };
  const std::unique_ptr<Board, decltype(unmap)> board(static_cast<Board*>(shared));
  board->limit = first_limit;

  const pid_t caller = ::getpid();
  const pid_t warden = ::fork();
  if (warden < 0) return os_error(errno, "cannot make", "a process");
  if (warden == 0) {
    const Status watched = watch_over(*board, caller, work);
    if (!watched) board->obstacle.write(watched.error().str());
    ::_exit(0);
  }
  TEMP_FAILURE_RETRY(::waitpid(warden, nullptr, 0));
  if (const std::string why = board->obstacle.read(); !why.empty())
    return failure(Code::unavailable, "{}", why);
  if (Result<Value> answer = parse_json(board->answer.read())) return answer;
  const std::string mishap = board->mishap.read();
  return Failure(Error{Outcome::unknown, Code::other, mishap.empty() ? "it killed its parent" : mishap});
}

}  // namespace rehome::verify
