#include "plugins/lib/files/tree_walk.h"

#include <map>

namespace rehome {
namespace {

namespace fs = std::filesystem;

// The directory listing supplies these types, so they cost no system call for each entry.
fs::file_type type_of(const fs::directory_entry& entry) {
  std::error_code vanished;
  if (entry.is_symlink(vanished)) return fs::file_type::symlink;
  if (entry.is_directory(vanished)) return fs::file_type::directory;
  return entry.is_regular_file(vanished) ? fs::file_type::regular : fs::file_type::unknown;
}

Status walk_folder(const Path& top, const Path& folder, const TreeVisitor& visit) {
  std::map<std::string, fs::file_type> entries;
  std::error_code error;
  for (fs::directory_iterator each(top / folder, fs::directory_options::skip_permission_denied, error), end;
       !error && each != end; each.increment(error))
    entries.emplace(each->path().filename(), type_of(*each));
  if (error && error != std::errc::no_such_file_or_directory && error != std::errc::not_a_directory &&
      error != std::errc::filename_too_long)
    return os_error(error.value(), "cannot list", (top / folder).native());
  for (const auto& [name, type] : entries) {
    if (TRY(visit(folder / name, type)) == Descend::yes && type == fs::file_type::directory)
      TRY(walk_folder(top, folder / name, visit));
  }
  return {};
}

}  // namespace

Status walk_tree(const Path& top, const TreeVisitor& visit) { return walk_folder(top, Path(), visit); }

}  // namespace rehome
