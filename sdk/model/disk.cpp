#include "sdk/model/disk.h"

#include <fcntl.h>

#include <algorithm>

namespace rehome {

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
          .dir = behind_symlinks(app.dir.empty() ? home / "data"
                                                 : Path(replace_all(app.dir, "{host}", host.str()))),
          .env_file = home / "app.env",
          .config_file = home / "settings.env",
          .key_file = home / "instance.key",
          .marker_file = home / "marker.json",
          .run_dir = root_ / "run" / host.str()};
}

Path Disk::workshop_for(const Path& path) const {
  return is_within(path, root_) ? root_ : path.parent_path() / ".rehome";
}

Status make_room_for(const Instance& instance) {
  TRY(make_directories(instance.marker_file.parent_path(), passable_directory));
  return make_directories(instance.dir.parent_path(), passable_directory);
}

Result<bool> holds_anything(const Path& path) {
  const std::optional<struct stat> found = TRY(inspect(path));
  if (!found || !S_ISDIR(found->st_mode)) return found.has_value();
  return !TRY(list_directory(path)).empty();
}

bool is_within(const Path& path, const Path& directory) {
  return std::mismatch(directory.begin(), directory.end(), path.begin(), path.end()).first == directory.end();
}

bool is_mount_point(const Path& path) {
  struct statx found {};
  return ::statx(AT_FDCWD, path.c_str(), AT_SYMLINK_NOFOLLOW, 0, &found) == 0 &&
         (found.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0;
}

Path behind_symlinks(Path path) {
  constexpr int most_links = 16;
  for (int links = 0; links < most_links; ++links) {
    std::error_code not_a_link;
    const Path target = std::filesystem::read_symlink(path, not_a_link);
    if (not_a_link) break;
    path = (path.parent_path() / target).lexically_normal();
    if (!path.has_filename()) path = path.parent_path();
  }
  return path;
}

}  // namespace rehome
