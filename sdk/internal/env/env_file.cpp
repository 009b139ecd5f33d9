#include "sdk/internal/env/env_file.h"

#include <algorithm>
#include <array>

#include "sdk/internal/env/env_scanner.h"

namespace rehome {
namespace {

using env::Fit;
using env::ParseResult;

// This must exceed the largest file that an instance's settings can render to.
constexpr size_t max_file_size = size_t{4} << 20U;
constexpr std::string_view format_advice =
    "say which reader the file is for, with --env-format shell, systemd or dotenv";

struct Candidate {
  EnvFormat format;
  ParseResult parsed;
};
using Candidates = std::array<Candidate, 3>;

Status check_is_text(std::string_view content, std::string_view file_name) {
  if (content.size() > max_file_size)
    return failure(Code::invalid, "{} is larger than {}", file_name, format_bytes(max_file_size));
  if (content.find('\0') != std::string_view::npos)
    return failure(Code::invalid, "{} holds NUL bytes, as UTF-16 does; save it as UTF-8", file_name);
  return {};
}

ParseResult read_as(EnvFormat format, std::string_view content) {
  if (format == EnvFormat::shell) return env::read_shell(content);
  return format == EnvFormat::systemd ? env::read_systemd(content) : env::read_dotenv(content);
}

std::string located(std::string_view file_name, const env::LineMessage& message) {
  return text("{}, line {}: {}", file_name, message.line, message.text);
}

// Returns the first line that the two formats read differently. If `other` is doubtful, it has skipped lines
// that its real reader would warn about, so only the variables that it does set are compared.
std::optional<int64_t> first_difference(const ParseResult& chosen, const ParseResult& other) {
  std::optional<int64_t> first;
  const auto look_through = [&](const ParseResult& left, const ParseResult& right) {
    for (const auto& [name, value] : left.variables) {
      const auto found = right.variables.find(name);
      if (found != right.variables.end() && found->second == value) continue;
      const int64_t line = left.lines.at(name);
      first = std::min(first.value_or(line), line);
    }
  };
  look_through(other, chosen);
  if (other.fit == Fit::full) look_through(chosen, other);
  return first;
}

// Returns the error of the format that read furthest, since that is most likely the file's format.
Failure unreadable(const Candidates& candidates, std::string_view file_name) {
  env::LineMessage furthest;
  for (const auto& [format, parsed] : candidates) {
    if (parsed.refusal && parsed.refusal->line > furthest.line) furthest = *parsed.refusal;
  }
  return failure(Code::invalid, "{}; or {}", located(file_name, furthest), format_advice);
}

}  // namespace

Result<EnvFile> read_env_file(std::string_view content, std::string_view file_name, EnvFormat format) {
  TRY(check_is_text(content, file_name));
  ParseResult parsed = read_as(format, content);
  if (parsed.refusal) return failure(Code::invalid, "{}", located(file_name, *parsed.refusal));
  EnvFile file{format, std::move(parsed.variables)};
  for (const env::LineMessage& warning : parsed.warnings)
    file.warnings.push_back(located(file_name, warning));
  return file;
}

Result<EnvFile> detect_env_format(std::string_view content, std::string_view file_name) {
  TRY(check_is_text(content, file_name));
  // Only systemd keeps the CR of a CRLF inside quotes. Ignore that difference rather than make the operator
  // choose a format because of it.
  const Candidates candidates{{{EnvFormat::shell, env::read_shell(content)},
                               {EnvFormat::dotenv, env::read_dotenv(content)},
                               {EnvFormat::systemd, env::read_systemd(env::with_plain_line_ends(content))}}};
  for (const auto& [format, parsed] : candidates) {
    if (parsed.fit == Fit::unknown)
      return failure(Code::invalid, "{}; or {}", located(file_name, parsed.refusal.value()), format_advice);
  }
  const auto* chosen =
      std::ranges::find(candidates, Fit::full, [](const Candidate& each) { return each.parsed.fit; });
  if (chosen == candidates.end()) return unreadable(candidates, file_name);

  std::optional<env::LineMessage> difference;
  for (const auto& [format, parsed] : candidates) {
    const auto line = parsed.fit == Fit::foreign ? std::nullopt : first_difference(chosen->parsed, parsed);
    if (line && (!difference || *line < difference->line))
      difference = {*line, text("the formats {} and {} read this line differently", chosen->format, format)};
  }
  if (difference) return failure(Code::invalid, "{}; {}", located(file_name, *difference), format_advice);
  return read_env_file(content, file_name, chosen->format);
}

Path format_file_of(const Path& env_file) { return env_file.native() + ".format"; }

Result<std::optional<EnvFormat>> load_env_format(const Path& format_file) {
  const std::optional<std::string> name = TRY(read_if_present(format_file));
  if (!name) return std::nullopt;
  if (const std::optional<EnvFormat> format = enum_named<EnvFormat>(trim(*name))) return format;
  return failure(Code::invalid, "{} names no env format; it must hold one of {}", format_file,
                 spellings(EnvFormat{}));
}

bool is_variable_name(std::string_view name) { return !name.empty() && env::leading_name(name) == name; }

Result<Variables> parse_env_file(std::string_view content, std::string_view file_name) {
  return TRY(read_env_file(content, file_name, EnvFormat::shell)).variables;
}

std::string shell_word(const std::string& word) { return text("'{}'", replace_all(word, "'", "'\\''")); }

std::string render_env_file(const Variables& variables) {
  std::string rendered;
  for (const auto& [name, value] : variables) {
    // Quotes between CR and LF keep the pair from being read as a line end.
    rendered += text("{}={}\n", name, replace_all(shell_word(value), "\r\n", "\r''\n"));
  }
  return rendered;
}

}  // namespace rehome
