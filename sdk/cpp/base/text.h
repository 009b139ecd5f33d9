// Making and taking apart strings.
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

// What stands for `value` in a message: a path's bytes, an enum's name, a name's text, or itself.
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

template <class... Args>
using Format = fmt::format_string<decltype(printable(std::declval<const Args&>()))...>;

template <class... Args>
std::string text(Format<Args...> format, const Args&... args) {
  return fmt::format(format, printable(args)...);
}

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

// Empty pieces are kept, so "" has one piece.
std::vector<std::string_view> split(std::string_view whole, char separator);
std::string_view trim(std::string_view padded);
std::string replace_all(std::string whole, std::string_view from, std::string_view to);
// "1.5 MiB"
std::string format_bytes(int64_t bytes);

}  // namespace rehome
