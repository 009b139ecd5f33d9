#include "sdk/internal/os/files.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <memory>

namespace rehome {
namespace {

Failure failed(std::string_view action, const Path& path) { return os_error(errno, action, path.native()); }

Path parent_of(const Path& path) { return path.has_parent_path() ? path.parent_path() : Path("."); }

Result<std::vector<std::string>> names_in(Fd directory, const Path& path) {
  const std::unique_ptr<DIR, int (*)(DIR*)> stream(::fdopendir(::fcntl(directory.get(), F_DUPFD_CLOEXEC, 0)),
                                                   ::closedir);
  if (!stream) return failed("cannot list", path);
  std::vector<std::string> names;
  errno = 0;
  while (const dirent* entry = ::readdir(stream.get())) {
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") names.emplace_back(name);
  }
  if (errno != 0) return failed("cannot list", path);
  std::sort(names.begin(), names.end());
  return names;
}

Fd open_directory(int parent, const char* name, int flags = 0) {
  return Fd(::openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC | flags));
}

// Removes an entry recursively. It works relative to directory descriptors, so that a symlink cannot redirect
// it and no path can grow too long.
Status remove_entry(int parent, const char* name, const Path& path) {
  if (::unlinkat(parent, name, 0) == 0 || errno == ENOENT) return {};
  if (errno != EISDIR) return failed("cannot remove", path);
  // For a mount point, rmdir fails with EBUSY rather than ENOTEMPTY, so nothing on another volume is removed.
  if (::unlinkat(parent, name, AT_REMOVEDIR) == 0) return {};
  if (errno != ENOTEMPTY && errno != EEXIST) return failed("cannot remove", path);
  ::fchmodat(parent, name, private_directory, AT_SYMLINK_NOFOLLOW);
  const Fd directory = open_directory(parent, name, O_NOFOLLOW);
  if (!directory) return failed("cannot remove", path);
  for (const std::string& child : TRY(names_in(open_directory(directory.get(), "."), path))) {
    TRY(remove_entry(directory.get(), child.c_str(), path / child));
  }
  if (::unlinkat(parent, name, AT_REMOVEDIR) != 0) return failed("cannot remove", path);
  return {};
}

Status rename_without_replacing(const Path& from, const Path& to) {
  int renamed = ::renameat2(AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(), RENAME_NOREPLACE);
  // Some file systems, NFS among them, do not know the flag.
  if (renamed != 0 && errno == EINVAL) {
    if (TRY(is_present(to))) return os_error(EEXIST, "cannot rename to", to.native());
    renamed = ::rename(from.c_str(), to.c_str());
  }
  if (renamed == 0) return {};
  const int number = errno;
  return os_error(number, "cannot rename", text("{} to {}", from, to));
}

}  // namespace

Fd& Fd::operator=(Fd&& other) noexcept {
  std::swap(number_, other.number_);
  const Fd replaced(std::exchange(other.number_, -1));
  return *this;
}

Fd::~Fd() {
  if (number_ >= 0) ::close(number_);
}

Result<File> File::open(const Path& path, int flags, mode_t mode) {
  Fd fd(::open(path.c_str(), flags | O_CLOEXEC, mode));
  if (!fd) return failed("cannot open", path);
  return File(std::move(fd), path);
}

Result<struct stat> File::status() const {
  struct stat found {};
  if (::fstat(fd(), &found) != 0) return failed("cannot inspect", path_);
  return found;
}

Result<size_t> File::read_at(int64_t offset, std::span<char> buffer) const {
  size_t done = 0;
  while (done < buffer.size()) {
    const ssize_t got =
        ::pread(fd(), &buffer[done], buffer.size() - done, offset + static_cast<int64_t>(done));
    if (got == 0) break;
    if (got < 0 && errno != EINTR) return failed("cannot read", path_);
    if (got > 0) done += static_cast<size_t>(got);
  }
  return done;
}

Status File::write_at(int64_t offset, std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t put = ::pwrite(fd(), bytes.data(), bytes.size(), offset);
    if (put < 0 && errno != EINTR) return failed("cannot write", path_);
    if (put < 0) continue;
    bytes.remove_prefix(static_cast<size_t>(put));
    offset += put;
  }
  return {};
}

Status File::resize(int64_t size) const {
  if (::ftruncate(fd(), size) != 0) return failed("cannot resize", path_);
  return {};
}

Status File::sync() const {
  if (::fsync(fd()) != 0) return failed("cannot sync", path_);
  return {};
}

Status File::sync_file_system() const {
  if (::syncfs(fd()) != 0) return failed("cannot sync the file system of", path_);
  return {};
}

Result<FileLock> FileLock::take(const Path& path) { return lock(path, LOCK_EX); }
Result<FileLock> FileLock::try_take(const Path& path) { return lock(path, LOCK_EX | LOCK_NB); }

Result<FileLock> FileLock::lock(const Path& path, int how) {
  File file = TRY(File::open(path, O_RDWR | O_CREAT));
  while (::flock(file.fd(), how) != 0) {
    if (errno == EWOULDBLOCK) return waiting(Code::conflict, "{} is locked", path);
    if (errno != EINTR) return failed("cannot lock", path);
  }
  return FileLock(std::move(file));
}

// Unlocks explicitly. If another thread has forked a child that has not called exec yet, that child shares
// the descriptor, and closing ours would not release the lock.
FileLock::~FileLock() {
  if (file_.fd() >= 0) ::flock(file_.fd(), LOCK_UN);
}

Result<std::optional<struct stat>> inspect(const Path& path) {
  struct stat found {};
  if (::lstat(path.c_str(), &found) == 0) return found;
  if (errno == ENOENT) return std::nullopt;
  // No file can have a name that long, as when a suffix is added to a name of 255 bytes.
  if (errno == ENAMETOOLONG && path.filename().native().size() > NAME_MAX) return std::nullopt;
  return failed("cannot inspect", path);
}

Result<bool> is_present(const Path& path) { return TRY(inspect(path)).has_value(); }

Result<std::string> read_file(const Path& path, size_t limit) {
  const File file = TRY(File::open(path, O_RDONLY));
  std::string bytes;
  std::array<char, 16384> chunk{};
  // Read until the end instead of by offset or size, which pipes and the files of /proc do not have.
  while (const ssize_t got = ::read(file.fd(), chunk.data(), chunk.size())) {
    if (got < 0 && errno != EINTR) return failed("cannot read", path);
    if (got > 0) bytes.append(chunk.data(), static_cast<size_t>(got));
    if (bytes.size() > limit) {
      return failure(Code::invalid, "{} is larger than {}", path, format_bytes(static_cast<int64_t>(limit)));
    }
  }
  return bytes;
}

Result<std::optional<std::string>> read_if_present(const Path& path, size_t limit) {
  Result<std::string> bytes = read_file(path, limit);
  if (failed_with(bytes, Code::not_found)) return std::nullopt;
  return TRY(std::move(bytes));
}

Result<std::vector<std::string>> list_directory(const Path& directory) {
  Fd opened = open_directory(AT_FDCWD, directory.c_str());
  if (opened) return names_in(std::move(opened), directory);
  if (errno == ENOENT) return {};
  return failed("cannot list", directory);
}

Status make_directories(const Path& directory, mode_t mode) {
  struct stat found {};
  if (::stat(directory.c_str(), &found) == 0) {
    if (S_ISDIR(found.st_mode)) return {};
    return os_error(ENOTDIR, "cannot create", directory.native());
  }
  if (errno != ENOENT || !directory.has_relative_path()) return failed("cannot create", directory);
  const Path parent = parent_of(directory);
  TRY(make_directories(parent, mode));
  if (::mkdir(directory.c_str(), mode) != 0)
    return errno == EEXIST ? sync_directory(parent) : failed("cannot create", directory);
  Status made = ::chmod(directory.c_str(), mode) == 0 ? sync_directory(parent)
                                                      : failed("cannot set the mode of", directory);
  // Undo a partial creation, or a retry would find the directory and skip its mode and its sync.
  if (!made) ::rmdir(directory.c_str());
  return made;
}

Status sync_directory(const Path& directory) {
  return TRY(File::open(directory, O_RDONLY | O_DIRECTORY)).sync();
}

Path temporary_of(const Path& path) { return path.parent_path() / ("." + path.filename().native() + ".tmp"); }

Status write_durably(const Path& path, std::string_view bytes, mode_t mode) {
  TRY(make_directories(parent_of(path)));
  const Path temporary = temporary_of(path);
  const auto publish = [&]() -> Status {
    const File file = TRY(File::open(temporary, O_WRONLY | O_CREAT | O_EXCL));
    TRY(file.write_at(0, bytes));
    if (::fchmod(file.fd(), mode) != 0) return failed("cannot set the mode of", path);
    TRY(file.sync());
    if (::rename(temporary.c_str(), path.c_str()) != 0) return failed("cannot replace", path);
    return sync_directory(parent_of(path));
  };
  ::unlink(temporary.c_str());
  Status published = publish();
  const int number = errno;
  if (!published) ::unlink(temporary.c_str());
  errno = number;  // write_json_even_if_full() reads it.
  return published;
}

Status write_json_even_if_full(const Path& path, std::string bytes) {
  constexpr size_t sector = 512;
  Status replaced = write_durably(path, bytes);
  if (replaced || (errno != ENOSPC && errno != EDQUOT)) return replaced;
  const Result<File> file = File::open(path, O_WRONLY | O_NOFOLLOW);
  if (!file) return replaced;
  bytes.resize(std::max(bytes.size(), static_cast<size_t>(TRY(file->status()).st_size)), ' ');
  if (bytes.size() > sector) return replaced;
  TRY(file->write_at(0, bytes));
  return file->sync();
}

Status rename_durably(const Path& from, const Path& to) {
  TRY(rename_unsynced(from, to));
  TRY(sync_directory(parent_of(to)));
  return parent_of(from) == parent_of(to) ? Status() : sync_directory(parent_of(from));
}

Status remove_durably(const Path& path) {
  if (!TRY(is_present(path))) return {};
  TRY(remove_entry(AT_FDCWD, path.c_str(), path));
  return sync_directory(parent_of(path));
}

Status rename_unsynced(const Path& from, const Path& to) {
  // Moving a directory to another parent needs write permission on it, unless the caller is root.
  const std::optional<struct stat> found = TRY(inspect(from));
  const bool is_read_only =
      found && S_ISDIR(found->st_mode) && (found->st_mode & S_IWUSR) == 0 && ::geteuid() != 0;
  if (is_read_only) ::chmod(from.c_str(), found->st_mode | S_IWUSR);
  Status renamed = rename_without_replacing(from, to);
  if (is_read_only) ::chmod((renamed ? to : from).c_str(), found->st_mode);
  return renamed;
}

}  // namespace rehome
