#include "plugins/stores/store-dir/address.h"

#include <algorithm>

#include "plugins/lib/store/store_keys.h"

namespace rehome::store_dir {
namespace {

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

Result<ObjectKey> parse_key(std::string_view key) {
  TRY(check_key(key));
  const std::vector<std::string_view> segments = split(key, '/');
  return ObjectKey{std::string(key), Folders(segments.begin(), segments.end() - 1),
                   std::string(segments.back())};
}

Result<Folders> parse_prefix(std::string_view prefix) {
  TRY(check_prefix(prefix));
  const std::vector<std::string_view> segments = split(prefix, '/');
  return Folders(segments.begin(), segments.end() - 1);
}

}  // namespace rehome::store_dir
