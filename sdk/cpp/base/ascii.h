// Taking apart the ASCII of URLs, headers and profiles, whatever the locale.
#pragma once

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace rehome::s3 {

// What is before and after the first `separator`. Without one, all is before.
inline std::pair<std::string_view, std::string_view> cut(std::string_view whole, std::string_view separator) {
  const size_t at = whole.find(separator);
  if (at == std::string_view::npos) return {whole, {}};
  return {whole.substr(0, at), whole.substr(at + separator.size())};
}

// Whether it is not empty, and has only letters, digits and the given marks.
inline bool is_made_of(std::string_view word, std::string_view marks) {
  const auto allowed = [marks](char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') ||
           marks.find(c) != std::string_view::npos;
  };
  return !word.empty() && std::all_of(word.begin(), word.end(), allowed);
}

// Whether it is not empty, and can stand in a header as one word.
inline bool is_visible(std::string_view word) {
  return !word.empty() && std::all_of(word.begin(), word.end(), [](char c) { return c > ' ' && c <= '~'; });
}

inline std::string lower_case(std::string_view word) {
  std::string lower(word);
  for (char& c : lower) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return lower;
}

// Nothing unless it is all digits.
inline std::optional<int64_t> count_in(std::string_view digits, int base = 10) {
  int64_t count = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), count, base);
  if (error != std::errc() || end != digits.end() || digits.starts_with('-')) return std::nullopt;
  return count;
}

}  // namespace rehome::s3
