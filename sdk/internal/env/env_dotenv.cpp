// Env files as python-dotenv reads them. The dotenv libraries share no specification, so a line that Node's
// library or Compose reads differently gets a warning.
#include <algorithm>
#include <array>
#include <set>

#include "sdk/cpp/base/encoding.h"
#include "sdk/internal/env/env_scanner.h"

namespace rehome::env {
namespace {

constexpr size_t npos = std::string_view::npos;

// The length of the space that `rest` begins with, or 0. These are Unicode's spaces, without the line ends.
size_t space_length(std::string_view rest) {
  constexpr std::string_view narrow = " \t\v\f\x1c\x1d\x1e\x1f";
  constexpr std::array<std::string_view, 19> wide{
      "\u0085", "\u00a0", "\u1680", "\u2000", "\u2001", "\u2002", "\u2003", "\u2004", "\u2005", "\u2006",
      "\u2007", "\u2008", "\u2009", "\u200a", "\u2028", "\u2029", "\u202f", "\u205f", "\u3000"};
  if (rest.empty()) return 0;
  if (static_cast<unsigned char>(rest.front()) < 0x80) return narrow.find(rest.front()) != npos ? 1 : 0;
  const auto* found =
      std::ranges::find_if(wide, [&](std::string_view each) { return rest.starts_with(each); });
  return found != wide.end() ? found->size() : 0;
}

// Beyond a shell's names, this allows such as `a.b`, `my-name`, `Logging:Level` and `hosts[0]`.
bool is_key_character(char c) { return is_name_character(c) || std::string_view(".-:/[]@+").find(c) != npos; }

// The first quote with no backslash before it, or else the last quote. `rest` begins with the opening one.
size_t closing_quote(std::string_view rest) {
  size_t last = npos;
  for (size_t at = rest.find(rest.front(), 1); at != npos; at = rest.find(rest.front(), at + 1)) {
    last = at;
    if (rest[at - 1] != '\\') break;
  }
  return last;
}

class DotenvParser : Scanner {
 public:
  explicit DotenvParser(std::string_view content) : Scanner(content) {}

  ParseResult parse() {
    return read_lines([this]() -> Step {
      skip_spaces();
      if (!at_line_end() && !at("#")) TRY(assignment());
      skip_spaces();
      if (!at_line_end() && !at("#")) return refuse("there is text after the closing quote; quote all of it");
      take_until(line_ends);
      take(1);
      return {};
    });
  }

 private:
  bool skip_spaces() {
    const size_t before = rest().size();
    while (const size_t length = space_length(rest())) take(length);
    return rest().size() < before;
  }

  std::string take_key() {
    return std::string(
        take(static_cast<size_t>(std::ranges::find_if_not(rest(), is_key_character) - rest().begin())));
  }

  void warn_of_dialects(std::string_view subject) {
    warn(text("dotenv libraries disagree on {}; rehome reads it as python-dotenv does", subject));
  }

  Step assignment() {
    std::string name = take_key();
    if (skip_spaces() && name == "export") name = take_key();
    skip_spaces();
    if (is_bare_name(name) && (at_line_end() || at("#"))) {
      warn("it has no =, so it sets nothing");
      unset(name);
      bare_names_.insert(name);
      return {};
    }
    if (name.empty() || !skip("=")) return refuse("expected NAME=VALUE, with no space or quote in the name");
    skip_spaces();
    const bool is_single_quoted = at("'");
    const std::string written = at_one_of("'\"") ? TRY(quoted()) : unquoted();
    if (!is_utf8(written)) return refuse("dotenv libraries read only UTF-8; save the file as that");
    set(name, TRY(expanded(written, is_single_quoted)));
    return {};
  }

  // Up to the line's end, or to a # that follows a space.
  std::string unquoted() {
    std::string value;
    size_t without_trailing_spaces = 0;
    while (!at_line_end() && (!at("#") || without_trailing_spaces == value.size())) {
      const size_t space = space_length(rest());
      value += take(std::max<size_t>(space, 1));
      if (space == 0) without_trailing_spaces = value.size();
    }
    value.resize(without_trailing_spaces);
    if (value.find('#') != npos) warn_of_dialects("whether this unquoted # begins a comment");
    if (value.starts_with('`')) warn_of_dialects("whether backticks are quotes");
    return value;
  }

  tl::expected<std::string, LineMessage> quoted() {
    const size_t closing = closing_quote(rest());
    if (closing == npos) return refuse("a quote opens here and never closes");
    const std::string_view escapes = at("'") ? "\\'" : "\\'\"abfnrtv";
    constexpr std::string_view meanings = "\\'\"\a\b\f\n\r\t\v";
    const std::string_view inside = take(closing + 1).substr(1, closing - 1);
    std::string value;
    for (size_t i = 0; i < inside.size(); ++i) {
      const char escaped = inside[i] == '\\' && i + 1 < inside.size() ? inside[i + 1] : '\0';
      const size_t known = escapes.find(escaped);
      if (escaped == '$' || (known != npos && escaped != 'n' && escaped != 'r'))
        warn_of_dialects("this backslash");
      value += known != npos ? meanings[known] : inside[i];
      if (known != npos) ++i;
    }
    return value;
  }

  // Replaces each ${NAME} and ${NAME:-default}. Any other $ stays.
  tl::expected<std::string, LineMessage> expanded(std::string_view written, bool is_single_quoted) {
    std::string value;
    for (size_t open = written.find("${"); open != npos; open = written.find("${")) {
      const size_t name_end = written.find_first_of(":}", open);
      if (name_end == npos) break;
      const bool has_default = written.substr(name_end).starts_with(":-");
      const size_t close = has_default ? written.find('}', name_end) : name_end;
      if (close == npos) break;
      if (written[close] == '}') {
        append_literal(value, written.substr(0, open), is_single_quoted);
        TRY(append_variable(value, written.substr(open + 2, close - open - 2), is_single_quoted));
      } else {
        append_literal(value, written.substr(0, close + 1), is_single_quoted);
      }
      written.remove_prefix(close + 1);
    }
    append_literal(value, written, is_single_quoted);
    return value;
  }

  void append_literal(std::string& value, std::string_view literal, bool is_single_quoted) {
    if (!is_single_quoted && literal.find('$') < literal.size() - 1)
      warn_of_dialects("whether this $ expands");
    value += literal;
  }

  // The error leaves the name out, since it may be a part of a password.
  Step append_variable(std::string& value, std::string_view within_braces, bool is_single_quoted) {
    const size_t default_at = within_braces.find(":-");
    const std::string name(within_braces.substr(0, default_at));
    if (is_single_quoted) warn_of_dialects("whether ${NAME} expands in single quotes");
    if (const std::string* earlier = find(name)) return expand_into(value, *earlier);
    if (default_at != npos && !bare_names_.contains(name)) {
      value += within_braces.substr(default_at + 2);
      return {};
    }
    if (is_single_quoted)
      return refuse("python-dotenv expands ${NAME} even in single quotes, and no earlier line sets this one");
    return refuse_unknown("${NAME} names a variable that no earlier line sets; set it, or write the value");
  }

  std::set<std::string> bare_names_;
};

}  // namespace

ParseResult read_dotenv(std::string_view content) {
  std::string plain = with_plain_line_ends(content);
  std::ranges::replace(plain, '\r', '\n');
  return DotenvParser(plain).parse();
}

}  // namespace rehome::env
