#include "plugins/data/archive/paths.h"

#include <algorithm>

#include "plugins/lib/sqlite/sqlite_files.h"
#include "sdk/cpp/base/encoding.h"

namespace rehome::archiving {

bool is_too_long(std::string_view path) {
  return path.size() > max_path_bytes ||
         static_cast<size_t>(std::count(path.begin(), path.end(), '/')) >= max_depth;
}

bool is_safe_path(std::string_view path) {
  if (path.empty()) return true;
  if (is_too_long(path) || path.find('\0') != std::string_view::npos) return false;
  for (const std::string_view name : split(path, '/')) {
    if (name.empty() || name == "." || name == "..") return false;
  }
  return true;
}

bool comes_before(std::string_view a, std::string_view b) {
  const auto rank = [](char byte) { return byte == '/' ? 0 : static_cast<unsigned char>(byte); };
  return std::lexicographical_compare(a.begin(), a.end(), b.begin(), b.end(),
                                      [&](char x, char y) { return rank(x) < rank(y); });
}

bool is_below(std::string_view path, std::string_view directory) {
  if (path.size() <= directory.size()) return false;
  return directory.empty() || (path.starts_with(directory) && path[directory.size()] == '/');
}

std::string_view parent_part(std::string_view path) {
  const size_t slash = path.rfind('/');
  return path.substr(0, slash == std::string_view::npos ? 0 : slash);
}

std::string_view name_part(std::string_view path) { return path.substr(path.rfind('/') + 1); }

std::string child_path(std::string_view directory, std::string_view name) {
  std::string path(directory);
  if (!path.empty()) path += '/';
  return path.append(name);
}

std::string display_path(const Path& top, std::string_view path) {
  constexpr size_t most = 240;
  const std::string whole = path.empty() ? top.native() : child_path(top.native(), path);
  std::string written = escape_controls(whole);
  for (size_t end = std::min(most, whole.size()) / 2; written.size() > most; --end) {
    written = escape_controls(text("{}...{}", whole.substr(0, end), whole.substr(whole.size() - end)));
  }
  return written;
}

std::string NameInDir::as_path() const { return text("/proc/self/fd/{}/{}", directory, name); }

std::optional<std::string> database_beside(std::string_view path, bool is_directory) {
  if (is_directory) {
    constexpr std::string_view suffix = "-litestream";
    const std::string_view name = name_part(path);
    if (!name.starts_with('.') || !name.ends_with(suffix)) return std::nullopt;
    return child_path(parent_part(path), name.substr(1, name.size() - suffix.size() - 1));
  }
  for (const std::string_view suffix : sidecar_suffixes) {
    if (path.ends_with(suffix)) return std::string(path.substr(0, path.size() - suffix.size()));
  }
  return std::nullopt;
}

}  // namespace rehome::archiving
