#include "sdk/internal/box/disk.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "sdk/internal/box/instance_dir.h"
#include "sdk/internal/env/env_file.h"

namespace rehome {
namespace {

// A rename cannot cross mounts, even two of the same file system. If statx fails, this returns false: should
// the mounts differ after all, the rename fails and is retried.
bool differ_in_mount(const Path& one, const Path& other) {
  struct statx first {};
  struct statx second {};
  return ::statx(AT_FDCWD, nearest_present(one).c_str(), 0, STATX_MNT_ID, &first) == 0 &&
         ::statx(AT_FDCWD, nearest_present(other).c_str(), 0, STATX_MNT_ID, &second) == 0 &&
         first.stx_mnt_id != second.stx_mnt_id;
}

}  // namespace

Result<std::vector<std::string>> Disk::operations_of(const HostName& host, std::string_view role) const {
  std::vector<std::string> operations;
  for (const std::string& name : TRY(list_directory(journals() / host.str()))) {
    const std::string operation = name.substr(0, name.find('.'));
    if (journal(host, operation, role).filename() == name) operations.push_back(operation);
  }
  return operations;
}

Result<Path> Disk::lock_file(const HostName& host) const {
  TRY(make_directories(root_ / "locks"));
  return root_ / "locks" / host.str();
}

Result<FileLock> Disk::lock_host(const HostName& host) const {
  return lock_file(host).and_then(FileLock::take);
}

Result<FileLock> Disk::try_lock_host(const HostName& host) const {
  return lock_file(host).and_then(FileLock::try_take);
}

Instance Disk::locate(const HostName& host, const App& app) const {
  const Path home = root_ / "instances" / host.str();
  return {.host = host,
          .app = app,
          .dir = resolve_last_symlink(app.dir.empty() ? home / "data"
                                                      : Path(replace_all(app.dir, "{host}", host.str()))),
          .env_file = home / "app.env",
          .config_file = home / "settings.env",
          .key_file = home / "instance.key",
          .marker_file = home / "marker.json",
          .run_dir = root_ / "run" / host.str(),
          .build = app.builds ? live_link(host) : Path(),
          .env_format_file = format_file_of(home / "app.env")};
}

Path Disk::work_dir_for(const Path& path) const {
  if (is_unrenamable_dir(path)) return path / work_dir_name;
  const bool is_reachable = is_within(path, root_) && !differ_in_mount(path.parent_path(), root_);
  return is_reachable ? root_ : path.parent_path() / work_dir_name;
}

Status make_room_for(const Instance& instance) {
  TRY(make_directories(instance.marker_file.parent_path(), passable_directory));
  return is_unrenamable_dir(instance.dir) ? claim_work_dir(instance.dir)
                                          : make_directories(instance.dir.parent_path(), passable_directory);
}

Result<bool> holds_anything(const Path& path) {
  const std::optional<struct stat> found = TRY(inspect(path));
  if (!found || !S_ISDIR(found->st_mode)) return found.has_value();
  return !TRY(entries_of(path)).empty();
}

bool is_within(const Path& path, const Path& directory) {
  return std::mismatch(directory.begin(), directory.end(), path.begin(), path.end()).first == directory.end();
}

bool leads_into(const Path& path, const Path& directory) {
  std::error_code error;
  return !directory.empty() && is_within(std::filesystem::weakly_canonical(path, error),
                                         std::filesystem::weakly_canonical(directory, error));
}

std::string why_not_renamable(const Path& dir) {
  const Path parent = nearest_present(dir.parent_path());
  if (differ_in_mount(dir, parent)) return "it is a mount point";
  if (::faccessat(AT_FDCWD, parent.c_str(), W_OK | X_OK, AT_EACCESS) == 0 || errno == EIO) return "";
  return text("the agent may not write to {}", parent);
}

Path nearest_present(Path path) {
  while (::access(path.c_str(), F_OK) != 0 && errno != EIO && path.has_relative_path())
    path = path.parent_path();
  return path;
}

Path resolve_last_symlink(Path path) {
  constexpr int max_links = 16;
  for (int links = 0; links < max_links; ++links) {
    std::error_code not_a_link;
    const Path target = std::filesystem::read_symlink(path, not_a_link);
    if (not_a_link) break;
    path = (path.parent_path() / target).lexically_normal();
    if (!path.has_filename()) path = path.parent_path();
  }
  return path;
}

}  // namespace rehome
