#include "plugins/store-dir/address.h"

#include <algorithm>

#include "sdk/support/encoding.h"

namespace rehome::store_dir {
namespace {

constexpr size_t longest_segment = 255;
constexpr size_t longest_key = 1024;
constexpr size_t longest_scheme = 12;

bool is_alphanumeric(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9');
}

Failure foreign_url(std::string_view url) {
  const size_t end = url.find("://");
  const std::string_view scheme = url.substr(0, end);
  if (end > longest_scheme || !std::all_of(scheme.begin(), scheme.end(), is_alphanumeric)) {
    return failure(Code::invalid, "the store's address is not a URL: write it as file:///path/to/folder");
  }
  return failure(Code::invalid,
                 "store-dir serves file:// stores, not {}://; wire `store` to a plugin that does", scheme);
}

}  // namespace

Result<Path> root_of(std::string_view url) {
  constexpr std::string_view scheme = "file://";
  if (!url.starts_with(scheme)) return foreign_url(url);
  std::string_view path = url.substr(scheme.size());
  if (!path.starts_with('/') || path.find('\0') != std::string_view::npos) {
    return failure(Code::invalid, "a file:// store needs an absolute path, as in file:///srv/rehome");
  }
  while (path.size() > 1 && path.ends_with('/')) path.remove_suffix(1);
  return Path(path);
}

bool is_key_segment(std::string_view segment) {
  const auto allowed = [](char c) { return is_alphanumeric(c) || c == '-' || c == '_' || c == '.'; };
  return !segment.empty() && segment.size() <= longest_segment && segment.front() != '.' &&
         std::all_of(segment.begin(), segment.end(), allowed);
}

Result<ObjectKey> parse_key(std::string_view key) {
  const std::vector<std::string_view> segments = split(key, '/');
  if (key.size() > longest_key || !std::all_of(segments.begin(), segments.end(), is_key_segment)) {
    return failure(Code::invalid,
                   "'{}' is not a key: use segments of letters, digits, '-', '_' and '.', joined by '/', of "
                   "which none begins with '.'",
                   escape_controls(key.substr(0, 80)));
  }
  return ObjectKey{std::string(key), Folders(segments.begin(), segments.end() - 1),
                   std::string(segments.back())};
}

Result<Folders> parse_prefix(std::string_view prefix) {
  if (prefix.empty()) return Folders();
  if (!prefix.ends_with('/')) {
    return failure(Code::invalid, "the prefix '{}' does not end in '/'",
                   escape_controls(prefix.substr(0, 80)));
  }
  ObjectKey key = TRY(parse_key(prefix.substr(0, prefix.size() - 1)));
  key.folders.push_back(std::move(key.name));
  return std::move(key.folders);
}

}  // namespace rehome::store_dir
