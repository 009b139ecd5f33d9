#include "plugins/lib/files/confined_directory.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>

namespace rehome {

Path ConfinedDirectory::Location::path() const { return text("/proc/self/fd/{}/{}", parent.get(), name); }

Failure ConfinedDirectory::failed(std::string_view action, const std::string& path) const {
  const int number = errno;
  return os_error(number, action, (dir_ / path).native());
}

Result<std::optional<ConfinedDirectory::Location>> ConfinedDirectory::locate(const std::string& path) const {
  constexpr int flags = O_PATH | O_DIRECTORY | O_CLOEXEC;
  Fd parent(::open(dir_.c_str(), flags));
  if (!parent) return failed("cannot open", "");
  for (const Path& name : Path(path).parent_path()) {
    Fd next(::openat(parent.get(), name.c_str(), flags | O_NOFOLLOW));
    if (!next && (errno == ENOENT || errno == ENOTDIR || errno == ELOOP)) return std::nullopt;
    if (!next) return failed("cannot open", parent_path_of(path));
    parent = std::move(next);
  }
  return Location{std::move(parent), path.empty() ? "." : Path(path).filename().native()};
}

Result<ConfinedDirectory::Location> ConfinedDirectory::require(const std::string& path) const {
  std::optional<Location> found = TRY(locate(path));
  if (found) return std::move(*found);
  return failure(Code::corrupt, "the way to {} leads through a symlink or a file", dir_ / path);
}

Result<std::optional<struct stat>> ConfinedDirectory::status_of(const std::string& path) const {
  const std::optional<Location> at = TRY(locate(path));
  if (!at) return std::nullopt;
  struct stat status {};
  if (::fstatat(at->parent.get(), at->name.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0) return status;
  // A database's name can be too long to have a sidecar.
  if (errno == ENOENT || errno == ENAMETOOLONG) return std::nullopt;
  return failed("cannot inspect", path);
}

Result<std::string> ConfinedDirectory::symlink_text(const std::string& path) const {
  const Location at = TRY(require(path));
  std::string target(PATH_MAX, '\0');
  const ssize_t got = ::readlinkat(at.parent.get(), at.name.c_str(), target.data(), target.size());
  if (got < 0) return failed("cannot read", path);
  return target.substr(0, static_cast<size_t>(got));
}

Result<FileAttributes> ConfinedDirectory::attributes_of(const std::string& path) const {
  const std::optional<struct stat> status = TRY(status_of(path));
  if (!status) return failure(Code::corrupt, "this box's own copy lacks {}", dir_ / path);
  const auto xattrs = read_xattrs(TRY(require(path)).path());
  if (!xattrs) return os_error(xattrs.error(), "cannot read", (dir_ / path).native());
  return FileAttributes{status->st_mode & ALLPERMS, status->st_uid,          status->st_gid,
                        status->st_mtim.tv_sec,     status->st_mtim.tv_nsec, *xattrs};
}

Result<const File*> ConfinedDirectory::file(const std::string& path, int access) {
  if (open_file_ && opened_as_ == std::pair(path, access)) return &*open_file_;
  open_file_.reset();
  if (access != O_RDONLY) TRY(make_writable(path));
  const Location at = TRY(require(path));
  Fd fd(::openat(at.parent.get(), at.name.c_str(), access | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  if (!fd) return failed("cannot open", path);
  opened_as_ = {path, access};
  return &open_file_.emplace(std::move(fd), dir_ / path);
}

Status ConfinedDirectory::make_writable(const std::string& path) const {
  if (::geteuid() == 0) return {};
  const std::optional<struct stat> status = TRY(status_of(path));
  if (!status || S_ISLNK(status->st_mode) || (status->st_mode & S_IWUSR) != 0) return {};
  if (::chmod(TRY(require(path)).path().c_str(), (status->st_mode & ALLPERMS) | S_IWUSR) == 0) return {};
  return failed("cannot set the mode of", path);
}

// The order matters: changing the owner clears the setuid and setgid bits, and setting xattrs needs a
// writable file.
Status ConfinedDirectory::apply_attributes(const std::string& path, const FileAttributes& wanted) const {
  std::optional<struct stat> status = TRY(status_of(path));
  if (!status) return {};
  const Location at = TRY(require(path));
  const int parent = at.parent.get();
  const char* name = at.name.c_str();
  if ((status->st_uid != wanted.uid || status->st_gid != wanted.gid) &&
      ::fchownat(parent, name, static_cast<uid_t>(wanted.uid), static_cast<gid_t>(wanted.gid),
                 AT_SYMLINK_NOFOLLOW) != 0)
    return failed("cannot set the owner of", path);
  if (!S_ISLNK(status->st_mode)) {
    if (read_xattrs(at.path()) != wanted.xattrs) {
      TRY(make_writable(path));
      if (const auto replaced = replace_xattrs(at.path(), wanted.xattrs); !replaced)
        return os_error(replaced.error(), "cannot set the extended attributes of", (dir_ / path).native());
    }
    status = TRY(status_of(path));
    if (status && (status->st_mode & ALLPERMS) != wanted.mode &&
        ::fchmodat(parent, name, static_cast<mode_t>(wanted.mode), AT_SYMLINK_NOFOLLOW) != 0)
      return failed("cannot set the mode of", path);
  }
  if (!status || wanted.nanoseconds == UTIME_OMIT ||
      (status->st_mtim.tv_sec == wanted.seconds && status->st_mtim.tv_nsec == wanted.nanoseconds))
    return {};
  const std::array<timespec, 2> times{{{0, UTIME_OMIT}, {wanted.seconds, wanted.nanoseconds}}};
  // Nothing depends on a directory's time, so a failure to set it is ignored, as it is in the archive.
  if (::utimensat(parent, name, times.data(), AT_SYMLINK_NOFOLLOW) == 0 || S_ISDIR(status->st_mode))
    return {};
  return failed("cannot set the time of", path);
}

Status ConfinedDirectory::sync() const {
  return TRY(File::open(dir_, O_RDONLY | O_DIRECTORY)).sync_file_system();
}

}  // namespace rehome
