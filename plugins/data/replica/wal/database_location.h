// Where a database and its sidecars lie. The app owns that directory and may be changing it, so nothing
// here follows a symlink, and anything but a regular file counts as absent.
#pragma once

#include <fcntl.h>

#include <array>
#include <optional>
#include <string_view>

#include "plugins/lib/sqlite/sqlite_files.h"
#include "sdk/cpp/base/time.h"
#include "sdk/internal/os/files.h"

namespace rehome::replica {

// Inode, size, mtime and ctime. All zero for a file that is absent.
using FileStamp = std::array<int64_t, 6>;
// Of a database and of its WAL.
using DatabaseStamp = std::array<FileStamp, 2>;

FileStamp stamp_of(const std::optional<struct stat>& file);
// Whether its last change was so long before `now` that any after `now` gives another stamp.
bool is_settled(const FileStamp& stamp, Time now);

class DatabaseLocation {
 public:
  // Symlinks in `root` itself are the operator's, and are followed.
  static Result<DatabaseLocation> find(const Path& root, const Path& relative);
  static Result<DatabaseLocation> of(const Path& file);

  const Path& path() const { return path_; }
  const Fd& directory() const { return directory_; }
  std::string name(std::string_view suffix) const { return path_.filename().native() + std::string(suffix); }
  // For reading: the database, or its sidecar with that suffix.
  Result<std::optional<File>> open(std::string_view suffix = "", int access = O_RDONLY) const;
  Result<std::optional<struct stat>> regular_file(std::string_view suffix) const;
  Result<DatabaseStamp> stamp() const;

 private:
  DatabaseLocation(Fd directory, Path path) : directory_(std::move(directory)), path_(std::move(path)) {}

  Fd directory_;  // None when it is absent.
  Path path_;
};

// Up to `size` bytes: fewer where the file ends.
Result<std::string> read_part(const File& file, int64_t offset, size_t size);
// Waits unless the files at `place` still have that stamp.
Status require_unchanged(const DatabaseLocation& location, const DatabaseStamp& stamp);
// By the database file's header. True if that is encrypted, because the mode is unknown then.
Result<bool> may_be_in_wal_mode(const File& database);

}  // namespace rehome::replica
