// What the parsers of the three env formats share. Other code uses env_formats.h.
#pragma once

#include <optional>
#include <vector>

#include "sdk/internal/env/env_file.h"

namespace rehome::env {

struct LineMessage {
  int64_t line = 0;
  std::string text;
};

// How well a file suits a format.
enum class Fit {
  full,
  doubtful,  // It can be read, but has a line that nobody would write for this format.
  foreign,   // It was not written for this format.
  unknown,   // It may have been written for this format, but a value depends on more than the file.
};

struct ParseResult {
  Variables variables;
  std::map<std::string, int64_t> lines;  // Where each variable was last set.
  std::vector<LineMessage> warnings;
  std::optional<LineMessage> refusal;  // With one, `variables` is incomplete.
  Fit fit = Fit::full;
};

// `content` has no NUL byte.
ParseResult read_shell(std::string_view content);
ParseResult read_systemd(std::string_view content);
ParseResult read_dotenv(std::string_view content);

// With LF in the place of each CRLF.
std::string with_plain_line_ends(std::string_view content);
// The shell variable's name that `rest` begins with, if any.
std::string_view leading_name(std::string_view rest);
bool is_name_character(char c);
// Whether `word` is a name such as `PORT`, `a.b` or `my-name`.
bool is_bare_name(std::string_view word);

// The base of a parser: a position in the content, and the reading so far.
class Scanner {
 protected:
  using Step = tl::expected<void, LineMessage>;
  using Refusal = tl::unexpected<LineMessage>;

  static constexpr std::string_view blanks = " \t";
  static constexpr std::string_view line_ends = "\r\n";
  static constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

  explicit Scanner(std::string_view content) : rest_(content) {}

  // Calls `read_line` until the content ends or a line is refused.
  template <class ReadLine>
  ParseResult read_lines(ReadLine read_line) {
    while (!rest_.empty() && !result_.refusal) {
      skip(byte_order_mark);
      first_line_ = line_;
      if (const Step step = read_line(); !step) result_.refusal = step.error();
    }
    if (result_.refusal && result_.fit != Fit::unknown) result_.fit = Fit::foreign;
    return std::move(result_);
  }

  std::string_view rest() const { return rest_; }
  int64_t line() const { return line_; }
  bool at(std::string_view prefix) const { return rest_.starts_with(prefix); }
  bool at_one_of(std::string_view characters) const {
    return !rest_.empty() && characters.find(rest_.front()) != std::string_view::npos;
  }
  bool at_line_end() const { return rest_.empty() || at_one_of(line_ends); }

  std::string_view take(size_t count);
  bool skip(std::string_view prefix) { return at(prefix) && !take(prefix.size()).empty(); }
  std::string_view take_blanks() { return take(rest_.find_first_not_of(blanks)); }
  std::string_view take_until(std::string_view stops) { return take(rest_.find_first_of(stops)); }

  // Null if no earlier line sets it.
  const std::string* find(const std::string& name) const;
  void set(const std::string& name, std::string value);
  void unset(const std::string& name) { result_.variables.erase(name); }
  // Appends an earlier variable's value, unless the file's expansions have grown too large.
  Step expand_into(std::string& value, const std::string& earlier);

  // A warning about the assignment that is being read.
  void warn(std::string_view why);
  // The reading goes on, with a fit that is no better than `fit`.
  void limit_fit(Fit fit) { result_.fit = std::max(result_.fit, fit); }
  Refusal refuse(std::string_view why) const { return refuse_at(line_, why); }
  static Refusal refuse_at(int64_t line, std::string_view why) { return Refusal({line, std::string(why)}); }
  // For a line that is valid in this format, but whose value rehome cannot know.
  Refusal refuse_unknown(std::string_view why);

 private:
  std::string_view rest_;
  int64_t line_ = 1;
  int64_t first_line_ = 1;  // Of the assignment that is being read.
  size_t expanded_ = 0;
  ParseResult result_;
};

}  // namespace rehome::env
