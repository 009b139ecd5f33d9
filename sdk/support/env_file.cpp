#include "sdk/support/env_file.h"

#include <algorithm>

namespace rehome {
namespace {

constexpr std::string_view blanks = " \t";
constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
// Above what rendered settings can come to.
constexpr size_t largest_file = size_t{4} << 20U;
// Values that expand each other can double with every line.
constexpr size_t expansion_limit = size_t{1} << 20U;

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_name_character(char c) {
  return is_digit(c) || c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

// The name that `rest` begins with, if any.
std::string_view leading_name(std::string_view rest) {
  if (rest.empty() || is_digit(rest.front())) return {};
  return {rest.begin(), std::find_if_not(rest.begin(), rest.end(), is_name_character)};
}

std::string with_plain_line_ends(std::string_view content) {
  std::string plain;
  for (const char c : content) {
    if (c == '\n' && plain.ends_with('\r')) plain.pop_back();
    plain += c;
  }
  return plain;
}

// Follows the shell, and refuses what a shell would run or what other readers of env files take differently.
class Parser {
 public:
  Parser(std::string_view content, std::string_view file_name)
      : content_(content), rest_(content), file_name_(file_name) {}

  Result<Variables> parse() {
    while (!rest_.empty()) {
      skip(byte_order_mark);
      take_blanks();
      if (!at_line_end() && !at("#")) TRY(assignment());
      TRY(finish_line());
    }
    return std::move(variables_);
  }

 private:
  bool at(std::string_view prefix) const { return rest_.starts_with(prefix); }
  bool at_one_of(std::string_view characters) const {
    return !rest_.empty() && characters.find(rest_.front()) != std::string_view::npos;
  }
  bool at_line_end() const { return rest_.empty() || at_one_of("\r\n"); }

  std::string_view take(size_t count) {
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    return taken;
  }
  bool skip(std::string_view prefix) { return at(prefix) && !take(prefix.size()).empty(); }
  std::string_view take_blanks() { return take(rest_.find_first_not_of(blanks)); }
  std::string take_name() { return std::string(take(leading_name(rest_).size())); }

  Failure refuse(std::string_view why) const { return refuse_at(rest_, why); }
  Failure refuse_at(std::string_view place, std::string_view why) const {
    const std::string_view before = content_.substr(0, content_.size() - place.size());
    return failure(Code::invalid, "{}, line {}: {}", file_name_,
                   std::count(before.begin(), before.end(), '\n') + 1, why);
  }

  Status finish_line() {
    take(rest_.find_first_of("\r\n"));
    if (at("\r"))
      return refuse("it ends in a carriage return alone; save the file with LF or CRLF line ends");
    skip("\n");
    return {};
  }

  Status assignment() {
    std::string name = take_name();
    take_blanks();
    const bool exported = name == "export" && !at("=");
    if (exported) name = take_name();
    take_blanks();
    if (exported && variables_.contains(name) && (at_line_end() || at("#"))) return {};
    if (name.empty() || !skip("=")) {
      return refuse("expected NAME=VALUE, with a name of letters, digits and _ that starts with no digit");
    }
    value_.clear();
    TRY(value());
    variables_[name] = value_;
    return {};
  }

  Status value() {
    for (bool first = true;; first = false) {
      const std::string_view gap = take_blanks();
      if (at_line_end() || (!gap.empty() && at("#"))) return {};
      const std::string_view name = leading_name(rest_);
      if (!gap.empty() && !name.empty() && rest_.substr(name.size()).starts_with('=')) {
        return refuse(
            "this is either two variables or a value with a space; split the line or quote the value");
      }
      if (!first) value_ += gap;
      if (first && is_bare_json())
        return refuse("a shell would drop these quotes; put the value in single quotes");
      TRY(piece());
    }
  }

  bool is_bare_json() const {
    return at_one_of("{[") && rest_.substr(0, rest_.find('\n')).find('"') != std::string_view::npos;
  }

  Status piece() {
    if (at_one_of("'\"")) return quoted();
    if (at_one_of("$`")) return expansion();
    if (skip("\\")) return escape();
    if (at(";")) return refuse("a shell would end the value at the semicolon; remove it or quote the value");
    if (at("~") && (value_.empty() || value_.ends_with(':'))) {
      return refuse("~ is not expanded; write the path in full or quote the value");
    }
    const std::string_view plain = take(1);
    value_ += plain;
    if (is_name_character(plain.front()) && at_one_of("'\"") && !closes_on_this_line()) {
      return refuse("a quote opens inside a word and does not close on its line; quote the whole value");
    }
    return {};
  }

  bool closes_on_this_line() const { return rest_.find(rest_.front(), 1) < rest_.find('\n'); }

  Status escape() {
    if (skip("\n")) return {};
    if (rest_.empty() || is_name_character(rest_.front())) {
      return refuse("a shell would drop this backslash; put the value in single quotes");
    }
    value_ += take(1);
    return {};
  }

  Status quoted() {
    const std::string_view opening = rest_;
    const std::string_view quote = take(1);
    while (!skip(quote)) {
      if (rest_.empty()) return refuse_at(opening, "a quote opens here and never closes");
      if (quote == "'") {
        value_ += take(1);
      } else {
        TRY(double_quoted_piece());
      }
    }
    return {};
  }

  Status double_quoted_piece() {
    if (skip("\\\n")) return {};
    // Before the closing quote, a dollar sign is only that.
    if (at_one_of("$`") && !at("$\"") && !at("$'")) return expansion();
    if (skip("\\") && !at_one_of("$`\"\\")) {
      value_ += '\\';
    } else {
      value_ += take(1);
    }
    return {};
  }

  Status expansion() {
    if (at("`") || at("$(")) return refuse("commands are never run; write the result, or use single quotes");
    skip("$");
    if (skip("{")) return braced_expansion();
    if (at_one_of("0123456789$!?#*@-['\"")) {
      return refuse("a shell gives this $ a special meaning; put the value in single quotes");
    }
    const std::string name = take_name();
    if (!name.empty()) return append_variable(name);
    value_ += '$';
    return {};
  }

  Status braced_expansion() {
    const std::string name = take_name();
    const bool has_default = skip(":-");
    const std::string_view fallback = has_default ? take(rest_.find_first_of("}$`'\"\\~\r\n")) : "";
    if (name.empty() || !skip("}")) {
      return refuse("only ${NAME} and ${NAME:-plain text} are expanded; simplify it, or use single quotes");
    }
    const auto found = variables_.find(name);
    if (!has_default || (found != variables_.end() && !found->second.empty())) return append_variable(name);
    value_ += fallback;
    return {};
  }

  // The error leaves the name out, since it may be the tail of a password.
  Status append_variable(const std::string& name) {
    const auto found = variables_.find(name);
    if (found == variables_.end()) {
      return refuse(
          "$ names a variable that no earlier line sets; set it, or put the value in single quotes");
    }
    expanded_ += found->second.size();
    if (expanded_ > expansion_limit) return refuse("with this line, the file's $ expansions add over 1 MiB");
    value_ += found->second;
    return {};
  }

  std::string_view content_;
  std::string_view rest_;
  std::string_view file_name_;
  Variables variables_;
  std::string value_;
  size_t expanded_ = 0;
};

}  // namespace

bool is_variable_name(std::string_view name) { return !name.empty() && leading_name(name) == name; }

Result<Variables> parse_env_file(std::string_view content, std::string_view file_name) {
  if (content.size() > largest_file)
    return failure(Code::invalid, "{} is larger than {}", file_name, format_bytes(largest_file));
  if (content.find('\0') != std::string_view::npos) {
    return failure(Code::invalid, "{} holds NUL bytes, as UTF-16 does; save it as UTF-8", file_name);
  }
  const std::string plain = with_plain_line_ends(content);
  return Parser(plain, file_name).parse();
}

std::string render_env_file(const Variables& variables) {
  std::string rendered;
  for (const auto& [name, value] : variables) {
    // Quotes between CR and LF keep the pair from being read as a line end.
    rendered += text("{}='{}'\n", name, replace_all(replace_all(value, "'", "'\\''"), "\r\n", "\r''\n"));
  }
  return rendered;
}

}  // namespace rehome
