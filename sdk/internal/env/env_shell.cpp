// Env files as a POSIX shell reads them. What a shell would run, or is likely to misread, is refused.
#include "sdk/internal/env/env_scanner.h"

namespace rehome::env {
namespace {

class ShellParser : Scanner {
 public:
  explicit ShellParser(std::string_view content) : Scanner(content) {}

  ParseResult parse() {
    return read_lines([this]() -> Step {
      take_blanks();
      if (!at_line_end() && !at("#")) TRY(assignment());
      return finish_line();
    });
  }

 private:
  std::string take_name() { return std::string(take(leading_name(rest()).size())); }

  // `DSN=Data Source=app.db;Cache=Shared` was not written for a shell, but `A=1; export A` was.
  Refusal refuse_second_command(std::string_view why) {
    const bool exports =
        exported_ || rest().substr(0, rest().find('\n')).find("export ") != std::string_view::npos;
    return exports ? refuse_unknown(why) : refuse(why);
  }

  Step finish_line() {
    take_until(line_ends);
    if (at("\r"))
      return refuse("it ends in a carriage return alone; save the file with LF or CRLF line ends");
    skip("\n");
    return {};
  }

  Step assignment() {
    std::string name = take_name();
    take_blanks();
    exported_ = name == "export" && !at("=");
    if (exported_) name = take_name();
    take_blanks();
    if (exported_ && find(name) != nullptr && (at_line_end() || at("#"))) return {};
    if (name.empty() || !skip("=")) {
      return refuse("expected NAME=VALUE, with a name of letters, digits and _ that starts with no digit");
    }
    value_.clear();
    TRY(value());
    set(name, value_);
    return {};
  }

  Step value() {
    for (bool first = true;; first = false) {
      const std::string_view gap = take_blanks();
      if (at_line_end() || (!gap.empty() && at("#"))) return {};
      const std::string_view name = leading_name(rest());
      if (!gap.empty() && !name.empty() && rest().substr(name.size()).starts_with('=')) {
        return refuse_second_command(
            "this is either two variables or a value with a space; split the line or quote the value");
      }
      if (!first) value_ += gap;
      if (first && is_bare_json())
        return refuse("a shell would drop these quotes; put the value in single quotes");
      TRY(piece());
    }
  }

  bool is_bare_json() const {
    return at_one_of("{[") && rest().substr(0, rest().find('\n')).find('"') != std::string_view::npos;
  }

  Step piece() {
    if (at_one_of("'\"")) return quoted();
    if (at_one_of("$`")) return expansion();
    if (skip("\\")) return escape();
    if (at(";"))
      return refuse_second_command(
          "a shell would end the value at the semicolon; remove it or quote the value");
    if (at("~") && (value_.empty() || value_.ends_with(':'))) {
      return refuse_unknown("~ is not expanded; write the path in full or quote the value");
    }
    const std::string_view plain = take(1);
    value_ += plain;
    if (is_name_character(plain.front()) && at_one_of("'\"") && !closes_on_this_line()) {
      return refuse("a quote opens inside a word and does not close on its line; quote the whole value");
    }
    return {};
  }

  bool closes_on_this_line() const { return rest().find(rest().front(), 1) < rest().find('\n'); }

  Step escape() {
    if (skip("\n")) return {};
    if (rest().empty() || is_name_character(rest().front())) {
      return refuse("a shell would drop this backslash; put the value in single quotes");
    }
    value_ += take(1);
    return {};
  }

  Step quoted() {
    const int64_t opening = line();
    const std::string_view quote = take(1);
    while (!skip(quote)) {
      if (rest().empty()) return refuse_at(opening, "a quote opens here and never closes");
      if (quote == "'") {
        value_ += take(1);
      } else {
        TRY(double_quoted_piece());
      }
    }
    return {};
  }

  Step double_quoted_piece() {
    if (skip("\\\n")) return {};
    // A dollar sign just before a quote is literal.
    if (at_one_of("$`") && !at("$\"") && !at("$'")) return expansion();
    if (skip("\\") && !at_one_of("$`\"\\")) {
      value_ += '\\';
    } else {
      value_ += take(1);
    }
    return {};
  }

  Step expansion() {
    if (at("`") || at("$("))
      return refuse_unknown("commands are never run; write the result, or use single quotes");
    skip("$");
    if (skip("{")) return braced_expansion();
    if (at_one_of("0123456789$!?#*@-['\"")) {
      return refuse_unknown("a shell gives this $ a special meaning; put the value in single quotes");
    }
    const std::string name = take_name();
    if (!name.empty()) return append_variable(name);
    value_ += '$';
    return {};
  }

  Step braced_expansion() {
    const std::string name = take_name();
    const bool has_default = skip(":-");
    const std::string_view fallback = has_default ? take_until("}$`'\"\\~\r\n") : "";
    if (name.empty() || !skip("}")) {
      return refuse_unknown(
          "only ${NAME} and ${NAME:-plain text} are expanded; simplify it, or use single quotes");
    }
    const std::string* earlier = find(name);
    if (!has_default || (earlier != nullptr && !earlier->empty())) return append_variable(name);
    value_ += fallback;
    return {};
  }

  // The error leaves the name out, since it may be the tail of a password.
  Step append_variable(const std::string& name) {
    if (const std::string* earlier = find(name)) return expand_into(value_, *earlier);
    return refuse_unknown(
        "$ names a variable that no earlier line sets; set it, or put the value in single quotes");
  }

  std::string value_;
  bool exported_ = false;  // The assignment that is being read begins with `export`.
};

}  // namespace

ParseResult read_shell(std::string_view content) {
  const std::string plain = with_plain_line_ends(content);
  return ShellParser(plain).parse();
}

}  // namespace rehome::env
