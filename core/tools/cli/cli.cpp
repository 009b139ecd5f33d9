#include "core/tools/cli/cli.h"

#include <unistd.h>

#include <csignal>
#include <cstdio>

#include "core/config/setting.h"
#include "core/tools/operations/store_move_api.h"
#include "sdk/cpp/base/encoding.h"
#include "sdk/internal/os/system_info.h"

namespace rehome {
namespace {

// Escapes control characters. Names come from the store and from other people's files, and must not be able
// to send escape sequences to the terminal.
void write_lines(std::FILE* stream, std::string_view lines) {
  if (lines.ends_with('\n')) lines.remove_suffix(1);
  std::string safe;
  for (const std::string_view line : split(lines, '\n')) safe += escape_controls(line) + "\n";
  std::fwrite(safe.data(), 1, safe.size(), stream);
  std::fflush(stream);
}

sigset_t stop_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int each : {SIGINT, SIGTERM, SIGHUP}) sigaddset(&signals, each);
  return signals;
}

}  // namespace

Refusable<std::optional<int64_t>> CommandArgs::number(const std::string& name, int64_t least,
                                                      int64_t most) const {
  if (!has(name)) return std::nullopt;
  const std::optional<int64_t> given = config::whole_number((*this)[name]);
  if (given >= least && given <= most) return given;
  return refuse(RefusalCode::invalid_request, "{} takes a number from {} to {}", name, least, most);
}

Refusable<std::optional<Duration>> CommandArgs::duration(const std::string& name, Duration least) const {
  if (!has(name)) return std::nullopt;
  const Result<Duration> given = parse_duration((*this)[name]);
  if (!given) return refuse(RefusalCode::invalid_request, "{}: {}", name, given.error().reason);
  if (*given < least)
    return refuse(RefusalCode::invalid_request, "{} must be {} at least", name, format_duration(least));
  return *given;
}

Path Cli::config_file() const {
  if (args_.has("--config")) return args_["--config"];
  const std::string named = from_environment("REHOME_CONFIG");
  return named.empty() ? "/etc/rehome/rehome.yaml" : named;
}

Refusable<Config> Cli::load() const {
  auto config = load_config(config_file(), Installation::find());
  if (!config) return refuse(RefusalCode::invalid_config, "{}", join(config.error(), "\n"));
  return std::move(*config);
}

Refusable<Task*> Cli::task() {
  if (!task_) {
    Config config = TRY(load());
    if (hides_info_log_ && config.log_level == Level::info) config.log_level = Level::warning;
    wiring_ = std::make_unique<Wiring>(std::move(config));
    task_ = std::make_unique<Task>(*wiring_);
  }
  return task_.get();
}

Refusable<MoveApi*> Cli::move_api() {
  if (api_) return api_.get();
  if (args_.has("--console")) {
    api_ = TRY(open_console_client(console_address()));
  } else {
    Task& own = *TRY(task());
    api_ = std::make_unique<StoreMoveApi>(own, operator_name());
  }
  return api_.get();
}

ConsoleAddress Cli::console_address() const {
  return {args_["--console"], from_environment("REHOME_TOKEN"), args_["--ca-file"]};
}

Exit Cli::print(const Value& json, std::string_view lines) const {
  if (captured_ != nullptr) {
    *captured_ = {json, std::string(lines)};
  } else if (wants_json()) {
    std::puts(to_json(json, JsonStyle::indented).c_str());
    std::fflush(stdout);
  } else if (!lines.empty()) {
    write_lines(stdout, lines);
  }
  return std::ferror(stdout) != 0 ? Exit::error : Exit::done;
}

Exit Cli::print_list(const Value& json, std::string_view lines, bool is_complete) const {
  const Exit printed = print(json, lines);
  return is_complete ? printed : Exit::error;
}

void Cli::say(std::string_view line) { write_lines(stderr, line); }

void Cli::advise(const std::string& line) {
  if (advised_.insert(line).second) say(line);
}

Exit Cli::report_refusal(const Refusal& refusal) const {
  if (wants_json()) print(encode(refusal), "");
  say(refusal.code == RefusalCode::invalid_config ? refusal.error : "rehome: " + describe_refusal(refusal));
  return exit_status_of(refusal);
}

bool Cli::is_interrupted() {
  is_interrupted_ = is_interrupted_ || await_signal(0ms) != 0;
  return is_interrupted_;
}

std::string describe_refusal(const Refusal& refusal) {
  const bool is_plain = refusal.code == RefusalCode::invalid_request || refusal.code == RefusalCode::failed;
  return text("{}{}{}", refusal.error, refusal.cause.empty() ? "" : text(" ({})", refusal.cause),
              is_plain ? "" : text(" [{}]", refusal.code));
}

Exit exit_status_of(const Refusal& refusal) {
  if (refusal.code == RefusalCode::invalid_config || refusal.code == RefusalCode::invalid_request)
    return Exit::usage;
  return http_status(refusal.code) < 500 ? Exit::refused : Exit::error;
}

std::string from_environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::string operator_name() {
  if (std::string name = from_environment("SUDO_USER"); !name.empty() && ::geteuid() == 0) return name;
  const Result<User> user = find_user("");
  return user ? user->name : std::to_string(::geteuid());
}

std::string table(const TableRows& rows) {
  std::vector<size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string lines;
  for (const auto& row : rows) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i) line += row[i] + std::string(widths[i] + 2 - row[i].size(), ' ');
    lines += line.substr(0, line.find_last_not_of(' ') + 1) + "\n";
  }
  return lines;
}

void block_stop_signals() {
  const sigset_t signals = stop_signals();
  ::pthread_sigmask(SIG_BLOCK, &signals, nullptr);
}

int await_signal(Duration timeout) {
  const sigset_t signals = stop_signals();
  const timespec wait{timeout.count() / 1000, timeout.count() % 1000 * 1'000'000};
  return std::max(0, ::sigtimedwait(&signals, nullptr, &wait));
}

}  // namespace rehome
