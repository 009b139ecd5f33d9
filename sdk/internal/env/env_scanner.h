// The parsers of the three env file formats, and the base class that they share. It is private to this
// folder: other code uses env_file.h.
#pragma once

#include <optional>
#include <vector>

#include "sdk/internal/env/env_file.h"

namespace rehome::env {

// A warning or an error about one line, counted from 1.
struct LineMessage {
  int64_t line = 0;
  std::string text;
};

// How well a file suits a format. limit_fit() relies on the order, from best to worst.
enum class Fit {
  full,
  doubtful,  // It can be read, but has a line that nobody would write for this format.
  foreign,   // It was not written for this format.
  unknown,   // It may have been written for this format, but a value depends on more than the file.
};

struct ParseResult {
  Variables variables;
  std::map<std::string, int64_t> lines;  // The line on which each variable was last set.
  std::vector<LineMessage> warnings;
  // The error that stopped the parser. If set, `variables` is incomplete.
  std::optional<LineMessage> refusal;
  Fit fit = Fit::full;
};

// For each of these, `content` must have no NUL byte.
ParseResult read_shell(std::string_view content);
ParseResult read_systemd(std::string_view content);
ParseResult read_dotenv(std::string_view content);

// Replaces each CRLF with LF.
std::string with_plain_line_ends(std::string_view content);
// Returns the shell variable name that `rest` begins with, or an empty string.
std::string_view leading_name(std::string_view rest);
bool is_name_character(char c);
// Returns whether `word` is a name such as `PORT`, `a.b` or `my-name`.
bool is_bare_name(std::string_view word);

// The base of each parser. It holds the position in the content, and the result so far.
class Scanner {
 protected:
  // The result of parsing one piece of a line.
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

  // Consumes up to `count` characters, and returns them.
  std::string_view take(size_t count);
  // Consumes `prefix` if the rest begins with it, and returns whether it did.
  bool skip(std::string_view prefix) { return at(prefix) && !take(prefix.size()).empty(); }
  std::string_view take_blanks() { return take(rest_.find_first_not_of(blanks)); }
  std::string_view take_until(std::string_view stops) { return take(rest_.find_first_of(stops)); }

  // Returns a variable's value, or null if no earlier line sets it.
  const std::string* find(const std::string& name) const;
  void set(const std::string& name, std::string value);
  void unset(const std::string& name) { result_.variables.erase(name); }
  // Appends an earlier variable's value, or refuses if the file's expansions have grown too large.
  Step expand_into(std::string& value, const std::string& earlier);

  // Adds a warning about the current assignment.
  void warn(std::string_view why);
  // Makes the result's fit no better than `fit`. Parsing goes on.
  void limit_fit(Fit fit) { result_.fit = std::max(result_.fit, fit); }
  Refusal refuse(std::string_view why) const { return refuse_at(line_, why); }
  static Refusal refuse_at(int64_t line, std::string_view why) { return Refusal({line, std::string(why)}); }
  // Refuses a line that is valid in this format, but whose value rehome cannot know.
  Refusal refuse_unknown(std::string_view why);

 private:
  std::string_view rest_;
  int64_t line_ = 1;
  int64_t first_line_ = 1;  // The line on which the current assignment began.
  size_t expanded_ = 0;     // The bytes that expansions have added so far.
  ParseResult result_;
};

}  // namespace rehome::env
