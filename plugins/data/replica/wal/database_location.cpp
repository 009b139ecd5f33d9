#include "plugins/data/replica/wal/database_location.h"

#include <fcntl.h>

#include <algorithm>
#include <cerrno>

#include "plugins/lib/files/file_times.h"
#include "plugins/lib/sqlite/sqlite_files.h"

namespace rehome::replica {
namespace {

// ENAMETOOLONG counts because a database's name can be too long to take a sidecar's suffix.
bool means_absent(int number) {
  return number == ENOENT || number == ENOTDIR || number == ELOOP || number == ENAMETOOLONG;
}

bool stays_below(const Path& relative) {
  return relative.is_relative() && relative.has_filename() &&
         std::find(relative.begin(), relative.end(), "..") == relative.end();
}

}  // namespace

FileStamp stamp_of(const std::optional<struct stat>& file) {
  if (!file) return {};
  return {static_cast<int64_t>(file->st_ino),
          file->st_size,
          file->st_mtim.tv_sec,
          file->st_mtim.tv_nsec,
          file->st_ctim.tv_sec,
          file->st_ctim.tv_nsec};
}

bool is_settled(const FileStamp& stamp, Time now) { return has_settled({stamp[4], stamp[5]}, now); }

Result<DatabaseLocation> DatabaseLocation::find(const Path& root, const Path& relative) {
  if (!stays_below(relative)) return failure(Code::invalid, "{} is not a path below {}", relative, root);
  constexpr int flags = O_PATH | O_DIRECTORY | O_CLOEXEC;
  Fd directory(::open(root.c_str(), flags));
  if (!directory) return os_error(errno, "cannot open", root.native());
  const Path path = root / relative;
  for (const Path& step : relative.parent_path()) {
    Fd next(::openat(directory.get(), step.c_str(), flags | O_NOFOLLOW));
    if (!next && means_absent(errno)) return DatabaseLocation(Fd(), path);
    if (!next) return os_error(errno, "cannot reach", path.native());
    directory = std::move(next);
  }
  return DatabaseLocation(std::move(directory), path);
}

Result<DatabaseLocation> DatabaseLocation::of(const Path& file) {
  return find(file.has_parent_path() ? file.parent_path() : Path("."), file.filename());
}

Result<std::optional<struct stat>> DatabaseLocation::regular_file(std::string_view suffix) const {
  if (!directory_) return std::nullopt;
  const std::string file = name(suffix);
  struct stat found {};
  if (::fstatat(directory_.get(), file.c_str(), &found, AT_SYMLINK_NOFOLLOW) != 0) {
    const int number = errno;
    if (!means_absent(number)) return os_error(number, "cannot inspect", text("{}{}", path_, suffix));
  }
  if (!S_ISREG(found.st_mode)) return std::nullopt;
  return found;
}

Result<std::optional<File>> DatabaseLocation::open(std::string_view suffix, int access) const {
  if (!TRY(regular_file(suffix))) return std::nullopt;
  const std::string file = name(suffix);
  const Path path = path_.parent_path() / file;
  // O_NONBLOCK, because the file may have been replaced with a FIFO since the check above.
  Fd fd(::openat(directory_.get(), file.c_str(), access | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  if (fd) return File(std::move(fd), path);
  if (means_absent(errno)) return std::nullopt;
  return os_error(errno, "cannot open", path.native());
}

Result<DatabaseStamp> DatabaseLocation::stamp() const {
  const std::optional<struct stat> database = TRY(regular_file(""));
  const std::optional<struct stat> wal = TRY(regular_file(wal_suffix));
  return DatabaseStamp{stamp_of(database), stamp_of(wal)};
}

Result<std::string> read_part(const File& file, int64_t offset, size_t size) {
  std::string bytes(size, '\0');
  const size_t got = TRY(file.read_at(offset, bytes));
  bytes.resize(got);
  return bytes;
}

Status require_unchanged(const DatabaseLocation& location, const DatabaseStamp& stamp) {
  if (TRY(location.stamp()) == stamp) return {};
  return waiting(Code::conflict, "{} changed while it was read; something still writes to it",
                 location.path());
}

Result<bool> may_be_in_wal_mode(const File& database) {
  constexpr int64_t versions_at = 18;
  return TRY(read_part(database, versions_at, 2)) == "\2\2" || TRY(DatabaseHead::read(database)).is_opaque;
}

}  // namespace rehome::replica
