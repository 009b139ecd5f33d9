#include "sdk/internal/env/env_scanner.h"

#include <algorithm>

namespace rehome::env {
namespace {

// Values that expand each other can double with every line.
constexpr size_t expansion_limit = size_t{1} << 20U;
constexpr size_t max_warnings = 100;

bool is_digit(char c) { return c >= '0' && c <= '9'; }

}  // namespace

bool is_name_character(char c) {
  return is_digit(c) || c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

std::string_view leading_name(std::string_view rest) {
  if (rest.empty() || is_digit(rest.front())) return {};
  return {rest.begin(), std::find_if_not(rest.begin(), rest.end(), is_name_character)};
}

bool is_bare_name(std::string_view word) {
  return !leading_name(word).empty() &&
         std::ranges::all_of(word, [](char c) { return is_name_character(c) || c == '.' || c == '-'; });
}

std::string with_plain_line_ends(std::string_view content) {
  std::string plain;
  for (const char c : content) {
    if (c == '\n' && plain.ends_with('\r')) plain.pop_back();
    plain += c;
  }
  return plain;
}

std::string_view Scanner::take(size_t count) {
  const std::string_view taken = rest_.substr(0, count);
  for (const char c : taken) {
    rest_.remove_prefix(1);
    if (c == '\n' || (c == '\r' && !at("\n"))) ++line_;
  }
  return taken;
}

const std::string* Scanner::find(const std::string& name) const {
  const auto found = result_.variables.find(name);
  return found != result_.variables.end() ? &found->second : nullptr;
}

void Scanner::set(const std::string& name, std::string value) {
  result_.variables[name] = std::move(value);
  result_.lines[name] = first_line_;
}

Scanner::Step Scanner::expand_into(std::string& value, const std::string& earlier) {
  expanded_ += earlier.size();
  if (expanded_ > expansion_limit)
    return refuse_unknown("with this line, the file's $ expansions add over 1 MiB");
  value += earlier;
  return {};
}

void Scanner::warn(std::string_view why) {
  std::vector<LineMessage>& warnings = result_.warnings;
  if (warnings.size() < max_warnings && (warnings.empty() || warnings.back().line != first_line_))
    warnings.push_back({first_line_, std::string(why)});
}

Scanner::Refusal Scanner::refuse_unknown(std::string_view why) {
  if (result_.fit != Fit::foreign) result_.fit = Fit::unknown;
  return refuse(why);
}

}  // namespace rehome::env
