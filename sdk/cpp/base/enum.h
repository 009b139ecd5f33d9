// Enums whose enumerators are also their names in JSON, YAML and messages.
#pragma once

#include <cstddef>
#include <optional>
#include <string_view>
#include <type_traits>
#include <vector>

// Declares `enum class Name`, and makes it work with name_of(), enum_named(), text() and the codec. Renaming
// an enumerator changes stored formats and output.
#define REHOME_ENUM(Name, ...)     \
  enum class Name { __VA_ARGS__ }; \
  constexpr std::string_view spellings(Name) { return #__VA_ARGS__; }

// Makes it a compile error to compare the values of an enum whose order has no meaning.
#define REHOME_FORBID_ORDERING(Name)    \
  bool operator<(Name, Name) = delete;  \
  bool operator>(Name, Name) = delete;  \
  bool operator<=(Name, Name) = delete; \
  bool operator>=(Name, Name) = delete;

namespace rehome {

// An enum that was declared with REHOME_ENUM.
template <class T>
concept NamedEnum = std::is_enum_v<T> && requires(T value) {
  spellings(value);
};

// Returns the number of enumerators.
template <NamedEnum T>
constexpr size_t count_of() {
  size_t commas = 0;
  for (const char each : spellings(T{})) commas += each == ',' ? 1 : 0;
  return commas + 1;
}

// Splits "a, b, c" at its commas, and trims each name. The results point into `names`.
std::vector<std::string_view> split_names(std::string_view names);

// Returns the names of all enumerators, in the order of their declaration.
template <NamedEnum T>
const std::vector<std::string_view>& names_of() {
  static const std::vector<std::string_view> names = split_names(spellings(T{}));
  return names;
}

template <NamedEnum T>
std::string_view name_of(T value) {
  return names_of<T>().at(static_cast<size_t>(value));
}

// Returns the enumerator that has this name, or nullopt if there is none.
template <NamedEnum T>
std::optional<T> enum_named(std::string_view name) {
  const auto& names = names_of<T>();
  for (size_t i = 0; i < names.size(); ++i) {
    if (names[i] == name) return static_cast<T>(i);
  }
  return std::nullopt;
}

}  // namespace rehome
