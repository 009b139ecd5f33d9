#include "sdk/cpp/types/names.h"

#include <algorithm>

#include "sdk/cpp/base/digest.h"
#include "sdk/cpp/base/encoding.h"

namespace rehome {
namespace {

constexpr size_t longest_label = 63;
// Leaves room for a prefix and a suffix within a file name's 255 bytes.
constexpr size_t longest_host = 230;

bool is_alphanumeric(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9');
}

bool is_label(std::string_view label, std::string_view punctuation) {
  const auto allowed = [&](char c) {
    return is_alphanumeric(c) || punctuation.find(c) != std::string_view::npos;
  };
  return !label.empty() && label.size() <= longest_label && is_alphanumeric(label.front()) &&
         std::all_of(label.begin(), label.end(), allowed);
}

std::string shown(std::string_view written) { return escape_controls(written.substr(0, 80)); }

}  // namespace

Result<std::string> parse_host_name(std::string_view written) {
  std::string host(written.substr(0, written.size() - (written.ends_with('.') ? 1 : 0)));
  for (char& c : host) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  const std::vector<std::string_view> labels = split(host, '.');
  if (host.size() > longest_host || !std::all_of(labels.begin(), labels.end(), [](std::string_view label) {
        return is_label(label, "-_");
      })) {
    return failure(
        Code::invalid,
        "'{}' is not a host name: use dot-separated labels of up to {} letters, digits, '-' and '_', "
        "each beginning with a letter or digit, and {} characters in all at most",
        shown(written), longest_label, longest_host);
  }
  return host;
}

Result<std::string> parse_label(std::string_view written, std::string_view noun) {
  if (is_label(written, "-_.")) return std::string(written);
  return failure(Code::invalid,
                 "'{}' is not a valid {}: use up to {} letters, digits, '-', '_' and '.', beginning with a "
                 "letter or digit",
                 shown(written), noun, longest_label);
}

std::string random_id(std::string_view prefix) { return std::string(prefix) + random_hex(10); }

}  // namespace rehome
