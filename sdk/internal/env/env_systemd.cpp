// Env files as systemd's EnvironmentFile= reads them. Nothing expands, and a comment takes a whole line.
#include "sdk/cpp/base/encoding.h"
#include "sdk/internal/env/env_scanner.h"

namespace rehome::env {
namespace {

class SystemdParser : Scanner {
 public:
  explicit SystemdParser(std::string_view content) : Scanner(content) {}

  ParseResult parse() {
    return read_lines([this]() -> Step {
      take_blanks();
      if (!at_line_end()) TRY(at_one_of("#;") ? comment() : assignment());
      take(1);
      return {};
    });
  }

 private:
  Step comment() {
    const std::string_view words = take_until(line_ends);
    const size_t backslashes = words.size() - words.find_last_not_of('\\') - 1;
    if (backslashes % 2 == 0 || rest().empty()) return {};
    const std::string_view after = rest().substr(1);
    const std::string_view next = trim(after.substr(0, after.find_first_of(line_ends)));
    if (next.empty() || next.starts_with('#') || next.starts_with(';')) return {};
    return refuse_unknown(
        "systemd before version 254 continues this comment on the next line; remove the backslash at its "
        "end");
  }

  Step assignment() {
    std::string name(take(1));
    name += take_until("=\r\n");
    name.erase(name.find_last_not_of(blanks) + 1);
    if (!skip("=")) {
      skip_line(name, is_bare_name(name), "it has no =, so it sets nothing");
      return {};
    }
    std::string value = TRY(read_value());
    if (!is_utf8(name) || !is_utf8(value)) return refuse("systemd reads only UTF-8; save the file as that");
    if (is_variable_name(name)) {
      set(name, std::move(value));
    } else {
      skip_line(name, false, "it sets nothing, since systemd takes only a name of letters, digits and _");
    }
    return {};
  }

  void skip_line(std::string_view name, bool is_usual, std::string_view why) {
    const bool is_exported = name.starts_with("export ") || name.starts_with("export\t");
    if (!is_usual) limit_fit(is_exported ? Fit::foreign : Fit::doubtful);
    warn(is_exported ? "it sets nothing, since systemd does not know `export`" : why);
  }

  // Quotes count only until the first unquoted character.
  tl::expected<std::string, LineMessage> read_value() {
    std::string value;
    take_blanks();
    while (at_one_of("'\"")) {
      TRY(append_quoted(value));
      take_blanks();
      if (!at_line_end()) limit_fit(Fit::doubtful);
    }
    size_t without_trailing_blanks = value.size();
    while (!at_line_end()) {
      const bool is_blank = at_one_of(blanks);
      // After a backslash a line end is dropped, and any other character is kept.
      const bool is_continued = skip("\\") && at_line_end();
      const std::string_view character = take(1);
      if (!is_continued) value += character;
      if (!is_blank) without_trailing_blanks = value.size();
    }
    value.resize(without_trailing_blanks);
    return value;
  }

  Step append_quoted(std::string& value) {
    const int64_t opened_at = line();
    const std::string_view quote = take(1);
    while (!skip(quote)) {
      // systemd would take the rest of the file as the value.
      if (rest().empty()) return refuse_at(opened_at, "a quote opens here and never closes");
      if (quote == "\"" && skip("\\\n")) continue;
      if (quote == "\"" && skip("\\") && !at_one_of("\"\\`$")) value += '\\';
      value += take(1);
    }
    return {};
  }
};

}  // namespace

ParseResult read_systemd(std::string_view content) { return SystemdParser(content).parse(); }

}  // namespace rehome::env
