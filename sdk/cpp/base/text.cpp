#include "sdk/cpp/base/text.h"

#include <array>

namespace rehome {

std::vector<std::string_view> split_names(std::string_view names) {
  std::vector<std::string_view> words = split(names, ',');
  for (std::string_view& word : words) word = trim(word);
  return words;
}

std::vector<std::string_view> split(std::string_view whole, char separator) {
  std::vector<std::string_view> pieces;
  for (size_t end = whole.find(separator); end != std::string_view::npos; end = whole.find(separator)) {
    pieces.push_back(whole.substr(0, end));
    whole.remove_prefix(end + 1);
  }
  pieces.push_back(whole);
  return pieces;
}

std::string_view trim(std::string_view padded) {
  constexpr std::string_view blanks = " \t\r\n";
  const size_t first = padded.find_first_not_of(blanks);
  if (first == std::string_view::npos) return {};
  return padded.substr(first, padded.find_last_not_of(blanks) - first + 1);
}

std::string replace_all(std::string whole, std::string_view from, std::string_view to) {
  for (size_t at = whole.find(from); at != std::string::npos; at = whole.find(from, at + to.size())) {
    whole.replace(at, from.size(), to);
  }
  return whole;
}

std::string format_bytes(int64_t bytes) {
  constexpr std::array units{"KiB", "MiB", "GiB", "TiB"};
  if (bytes < 1024) return text("{} B", bytes);
  double amount = static_cast<double>(bytes) / 1024;
  size_t unit = 0;
  for (; amount >= 1024 && unit + 1 < units.size(); ++unit) amount /= 1024;
  return text("{:.1f} {}", amount, units.at(unit));
}

}  // namespace rehome
