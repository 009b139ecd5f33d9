// `rehome logs` and `rehome instance exec`, which are given on the instance's box.
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <thread>

#include "core/agent/app_checks.h"
#include "core/tools/cli/commands.h"
#include "core/tools/cli/log_reader.h"
#include "core/tools/operations/local_access.h"
#include "sdk/cpp/base/encoding.h"
#include "sdk/internal/os/process.h"

namespace rehome {
namespace {

constexpr int64_t usual_log_lines = 100;
constexpr Duration log_poll_interval = 100ms;
constexpr Duration holder_check_interval = 1s;

// Removes the sequences that set colours, and escapes every other control character but the tab.
std::string harmless(std::string_view line) {
  if (line.ends_with('\r')) line.remove_suffix(1);
  std::string plain;
  for (size_t at = line.find("\x1b["); at != std::string_view::npos; at = line.find("\x1b[")) {
    const size_t end = line.find_first_not_of("0123456789;:", at + 2);
    const bool is_colour = end != std::string_view::npos && line[end] == 'm';
    plain += line.substr(0, is_colour ? at : at + 2);
    line.remove_prefix(is_colour ? end + 1 : at + 2);
  }
  plain += line;
  std::vector<std::string> pieces;
  for (const std::string_view piece : split(plain, '\t')) pieces.push_back(escape_controls(piece));
  return join(pieces, "\t");
}

// Prints a log. A pipe or a file gets its bytes as they are. A terminal does not, because an app's output
// holds whatever its clients have sent.
class LogPrinter {
 public:
  explicit LogPrinter(const Cli& cli) : cli_(cli) {}

  // Fails with Code::cancelled once nobody reads the output, as after `| head`.
  Status add(std::string_view bytes) {
    constexpr size_t longest_line = 65536;
    if (!cli_.wants_json() && !is_terminal_) return write(bytes);
    for (size_t end = bytes.find('\n'); end != std::string_view::npos; end = bytes.find('\n')) {
      open_line_ += bytes.substr(0, end);
      bytes.remove_prefix(end + 1);
      TRY(end_line());
    }
    open_line_ += bytes;
    return open_line_.size() > longest_line && !cli_.wants_json() ? end_line() : Status();
  }

  Exit finish() {
    if (!open_line_.empty() && !end_line()) return Exit::error;
    return cli_.wants_json() ? cli_.print(encode(lines_), "") : Exit::done;
  }

  // Waits, but fails as add() does if the reader goes away meanwhile.
  static Status pause(Duration time) {
    pollfd output{STDOUT_FILENO, 0};
    return ::poll(&output, 1, static_cast<int>(time.count())) > 0 ? unread() : Status();
  }

 private:
  static Failure unread() { return failure(Code::cancelled, "the output is closed"); }

  static Status write(std::string_view bytes) {
    if (std::fwrite(bytes.data(), 1, bytes.size(), stdout) == bytes.size() && std::fflush(stdout) == 0)
      return {};
    return errno == EPIPE ? unread() : os_error(errno, "cannot write", "the output");
  }

  Status end_line() {
    const std::string line = std::exchange(open_line_, "");
    if (!cli_.wants_json()) return write(harmless(line) + "\n");
    lines_.push_back(is_utf8(line) ? line : escape_controls(line));
    return {};
  }

  const Cli& cli_;
  bool is_terminal_ = ::isatty(STDOUT_FILENO) != 0;
  std::string open_line_;
  std::vector<std::string> lines_;
};

// One run of `rehome logs`. Following ends when the instance has left this box.
class LogSession {
 public:
  LogSession(Task& task, LogRequest request, LogPrinter& printer)
      : task_(task), request_(std::move(request)), printer_(printer) {}

  Status run() {
    while (true) {
      const LogSource source = TRY(task_.call(hooks::runtime_logs, request_));
      if (source.command.empty()) return print_file(source.file);
      TRY(print_output_of(source.command));
      if (!request_.follow || has_left()) return {};
      // A command such as `docker logs` ends with the app.
      TRY(LogPrinter::pause(holder_check_interval));
      request_.lines = 0;
    }
  }

 private:
  bool has_left() {
    if (!has_left_ && next_check_.passed()) {
      const Result<MaybeRow> found = task_.call(hooks::registry_row, {request_.instance.host});
      has_left_ = found && !found->row;
      next_check_ = Deadline(holder_check_interval);
    }
    return has_left_;
  }

  Status print_file(const Path& path) {
    LogReader reader(path, [this](std::string_view bytes) { return printer_.add(bytes); });
    TRY(reader.read_last(request_.lines));
    for (bool is_last = !request_.follow; !is_last;) {
      TRY(LogPrinter::pause(log_poll_interval));
      is_last = has_left();
      TRY(reader.read_new());
    }
    return {};
  }

  Status print_output_of(const std::vector<std::string>& command) {
    const File nothing = TRY(File::open("/dev/null", O_RDONLY));
    Pipe output = TRY(Pipe::make());
    Child child =
        TRY(spawn({.arguments = command}, {nothing.fd(), output.writer.get(), output.writer.get()}));
    output.writer = Fd();
    std::string chunk(65536, '\0');
    for (ssize_t got = -1; got != 0;) {
      pollfd ready{output.reader.get(), POLLIN};
      ::poll(&ready, 1, static_cast<int>(log_poll_interval.count()));
      got = ::read(ready.fd, chunk.data(), chunk.size());
      TRY(got > 0 ? printer_.add({chunk.data(), static_cast<size_t>(got)}) : LogPrinter::pause(0ms));
      if (got < 0 && request_.follow && has_left()) return {};
    }
    const int status = TRY(child.wait());
    if (status == 0) return {};
    return failure(Code::unavailable, "{}, which reads the log, exits with status {}", command.front(),
                   status);
  }

  Task& task_;
  LogRequest request_;
  LogPrinter& printer_;
  Deadline next_check_;
  bool has_left_ = false;
};

Refusable<Exit> show_logs(Cli& cli, const CommandArgs& args) {
  const HostName host = TRY(args.host());
  const int64_t lines = TRY(args.number("--lines", 0, 1'000'000'000)).value_or(usual_log_lines);
  const bool follows = args.has("--follow");
  if (follows && cli.wants_json())
    return refuse(RefusalCode::invalid_request, "--json prints one document, so it cannot go with --follow");
  Task& task = *TRY(cli.task());
  const Instance instance = TRY(find_held_instance(task, host));
  if (!is_provided_for(task, instance.app, hooks::runtime_logs)) {
    return refuse(
        RefusalCode::not_armed,
        "the runtime of app {} does not provide runtime.logs; read the log where that runtime keeps it",
        instance.app.name);
  }
  LogPrinter printer(cli);
  const Status printed = LogSession(task, {instance, lines, follows}, printer).run();
  if (failed_with(printed, Code::cancelled)) return Exit::done;
  if (printed || !cli.wants_json()) {
    if (const Exit finished = printer.finish(); printed && !follows) return finished;
  }
  TRY(locally(printed));
  // The instance has left, and this says where to.
  TRY(find_held_instance(task, host));
  return Exit::done;
}

Refusable<Exit> exec_in_instance(Cli& cli, const CommandArgs& args) {
  const HostName host = TRY(args.host());
  const bool has_terminal =
      std::ranges::any_of(std::array{STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}, ::isatty);
  ExecProgram program = TRY(prepare_exec(*TRY(cli.task()), host, args.all("COMMAND"),
                                         has_terminal ? from_environment("TERM") : "", operator_name()));
  if (program.arguments.empty()) return refuse(RefusalCode::failed, "runtime.exec has named no program");
  std::vector<std::string> variables;
  for (const auto& [name, value] : program.environment) variables.push_back(text("{}={}", name, value));
  const auto pointers = [](std::vector<std::string>& strings) {
    std::vector<char*> all(strings.size() + 1);
    std::ranges::transform(strings, all.begin(), [](std::string& each) { return each.data(); });
    return all;
  };
  ::execve(program.arguments.front().c_str(), pointers(program.arguments).data(), pointers(variables).data());
  return locally(Result<Exit>(os_error(errno, "cannot run", program.arguments.front())));
}

}  // namespace

void add_logs_command(const CommandBuilder& top) {
  top.command("logs", "Print an app's output; give this on the instance's box", show_logs)
      .argument("HOST", "The instance's host name")
      .flag("--follow", "Go on printing new lines, also across restarts")
      .abbreviated("-f")
      .option("--lines", "N", "How many of the last lines to print; else 100")
      .abbreviated("-n")
      .example("shop.example.com -f");
}

void add_exec_command(const CommandBuilder& instance) {
  instance
      .command("exec", "Run a command with the app's user, directory and environment; give this on its box",
               exec_in_instance)
      .argument("HOST", "The instance's host name")
      .arguments("COMMAND", "The program and its arguments, after --")
      .example("shop.example.com -- sqlite3 shop.db");
}

}  // namespace rehome
