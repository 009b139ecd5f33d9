#include "plugins/data/archive/sidecars.h"

#include "plugins/data/archive/paths.h"

namespace rehome::archiving {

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
