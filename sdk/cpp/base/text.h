// Formatting and splitting strings. Every message in rehome is built with text().
#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "sdk/cpp/base/enum.h"

namespace rehome {

using Path = std::filesystem::path;
// Environment variables, by name.
using Variables = std::map<std::string, std::string>;

// Returns what text() prints for `value`: an enum's name, a path's bytes, the result of str() if the type has
// one, and otherwise the value itself.
template <class T>
auto printable(const T& value) {
  if constexpr (NamedEnum<T>) {
    return name_of(value);
  } else if constexpr (requires { value.native(); }) {
    return std::string_view(value.native());
  } else if constexpr (requires { value.str(); }) {
    return std::string(value.str());
  } else if constexpr (std::is_convertible_v<const T&, std::string_view>) {
    return std::string_view(value);
  } else {
    return value;
  }
}

// A format string that is checked against its arguments at compile time.
template <class... Args>
using Format = fmt::format_string<decltype(printable(std::declval<const Args&>()))...>;

// Like fmt::format, but it also takes enums, paths and names.
template <class... Args>
std::string text(Format<Args...> format, const Args&... args) {
  return fmt::format(format, printable(args)...);
}

// Concatenates the printable() form of each item, with `separator` between them.
template <class Range>
std::string join(const Range& items, std::string_view separator = ", ") {
  std::string joined;
  std::string_view before;
  for (const auto& item : items) {
    joined.append(before).append(printable(item));
    before = separator;
  }
  return joined;
}

// Splits at each separator. Empty pieces are kept, so "" has one piece. The results point into `whole`.
std::vector<std::string_view> split(std::string_view whole, char separator);
// Removes spaces, tabs and line ends from both ends.
std::string_view trim(std::string_view padded);
// Replaces each occurrence of `from`, which must not be empty.
std::string replace_all(std::string whole, std::string_view from, std::string_view to);
// Formats a size for people, such as "1.5 MiB".
std::string format_bytes(int64_t bytes);

}  // namespace rehome
