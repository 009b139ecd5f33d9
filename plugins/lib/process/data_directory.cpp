#include "plugins/lib/process/data_directory.h"

#include <fcntl.h>
#include <sys/sysmacros.h>

#include "sdk/internal/box/instance_dir.h"

namespace rehome {
namespace {

ino_t mount_namespace_of(const Path& proc) {
  struct stat found {};
  return ::stat((proc / "ns/mnt").c_str(), &found) == 0 ? found.st_ino : 0;
}

}  // namespace

DataDirectory::DataDirectory(const Path& real, const std::optional<struct stat>& status)
    : prefix_((real / "").native()), status_(status), own_mounts_(mount_namespace_of("/proc/self")) {}

Result<DataDirectory> DataDirectory::at(const Path& directory) {
  std::error_code error;
  const Path real = std::filesystem::weakly_canonical(directory, error);
  if (error) return os_error(error.value(), "cannot resolve", directory.native());
  return DataDirectory(real, inspect(real).value_or(std::nullopt));
}

std::string DataDirectory::root_of(const Process& process) const {
  const ino_t theirs = mount_namespace_of(process.proc);
  return theirs != 0 && theirs != own_mounts_ ? (process.proc / "root").native() : "";
}

std::optional<std::string> DataDirectory::below(const std::string& path, const std::string& root) const {
  size_t start = path.starts_with(prefix_) ? prefix_.size() : 0;
  if (start == 0 && !root.empty()) start = end_of_mount_in(path, root);
  if (start == 0 || is_reserved(path.substr(start))) return std::nullopt;
  return path.substr(start);
}

size_t DataDirectory::end_of_mount_in(const std::string& path, const std::string& root) const {
  if (!status_ || !path.starts_with('/')) return 0;
  for (size_t slash = path.rfind('/');; slash = path.rfind('/', slash - 1)) {
    // Another program's network file system must not be waited for.
    struct statx found {};
    const std::string folder = root + path.substr(0, slash + 1);
    if (::statx(AT_FDCWD, folder.c_str(), AT_STATX_DONT_SYNC, STATX_INO, &found) != 0 ||
        makedev(found.stx_dev_major, found.stx_dev_minor) != status_->st_dev)
      break;
    if (found.stx_ino == status_->st_ino) return slash + 1;
    if (slash == 0) break;
  }
  return 0;
}

}  // namespace rehome
