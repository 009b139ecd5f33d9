#include "plugins/lib/store/store_contract.h"

#include <algorithm>

#include "sdk/cpp/base/encoding.h"

namespace rehome {
namespace {

constexpr size_t longest_segment = 255;
constexpr size_t longest_key = 1024;
constexpr size_t longest_quotation = 80;

}  // namespace

bool is_key_segment(std::string_view segment) {
  const auto allowed = [](char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '-' ||
           c == '_' || c == '.';
  };
  return !segment.empty() && segment.size() <= longest_segment && segment.front() != '.' &&
         std::all_of(segment.begin(), segment.end(), allowed);
}

bool is_key(std::string_view key) {
  const std::vector<std::string_view> segments = split(key, '/');
  return key.size() <= longest_key && std::all_of(segments.begin(), segments.end(), is_key_segment);
}

Status check_key(std::string_view key) {
  if (is_key(key)) return {};
  return failure(Code::invalid,
                 "'{}' is not a key: use segments of letters, digits, '-', '_' and '.', joined by '/', of "
                 "which none begins with '.'",
                 escape_controls(key.substr(0, longest_quotation)));
}

Status check_prefix(std::string_view prefix) {
  if (prefix.empty()) return {};
  if (prefix.ends_with('/')) return check_key(prefix.substr(0, prefix.size() - 1));
  return failure(Code::invalid, "the prefix '{}' does not end in '/'",
                 escape_controls(prefix.substr(0, longest_quotation)));
}

}  // namespace rehome
