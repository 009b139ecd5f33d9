// Tests and conversions for the ASCII text of URLs, headers and config files. None depends on the locale.
// The HTTP client, store-s3 and the pagers use them.
#pragma once

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace rehome {

// Returns the text before and after the first `separator`. Without a separator, the second part is empty.
inline std::pair<std::string_view, std::string_view> split_once(std::string_view whole,
                                                                std::string_view separator) {
  const size_t at = whole.find(separator);
  if (at == std::string_view::npos) return {whole, {}};
  return {whole.substr(0, at), whole.substr(at + separator.size())};
}

// Whether `word` is not empty, and has only ASCII letters, digits and the characters in `others`.
inline bool is_alphanumeric(std::string_view word, std::string_view others = "") {
  const auto allowed = [others](char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') ||
           others.find(c) != std::string_view::npos;
  };
  return !word.empty() && std::all_of(word.begin(), word.end(), allowed);
}

// Whether every byte is a space or a visible ASCII character, which makes `line` safe as a header's value.
inline bool is_printable_ascii(std::string_view line) {
  return std::all_of(line.begin(), line.end(), [](char c) { return c >= ' ' && c <= '~'; });
}

// Whether `word` is not empty, and is printable ASCII without a space.
inline bool is_ascii_word(std::string_view word) {
  return !word.empty() && is_printable_ascii(word) && word.find(' ') == std::string_view::npos;
}

inline std::string ascii_lower(std::string_view word) {
  std::string lower(word);
  for (char& c : lower) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return lower;
}

// Parses a number that is written with digits only. Returns nothing for any other text, or on overflow.
inline std::optional<int64_t> parse_digits(std::string_view digits, int base = 10) {
  int64_t number = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), number, base);
  if (error != std::errc() || end != digits.end() || digits.starts_with('-')) return std::nullopt;
  return number;
}

}  // namespace rehome
