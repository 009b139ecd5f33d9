// Opens a database and its sidecars: the -wal, -shm and -journal files. The plugin and the follower both
// reach an app's files this way. The app owns the directory and may be changing it, so no symlink in it is
// followed, and anything but a regular file counts as absent.
#pragma once

#include <fcntl.h>

#include <array>
#include <optional>
#include <string_view>

#include "plugins/lib/sqlite/sqlite_files.h"
#include "sdk/cpp/base/time.h"
#include "sdk/internal/os/files.h"

namespace rehome::replica {

// A file's inode, size, mtime and ctime, for detecting changes. It is all zeros for an absent file.
using FileStamp = std::array<int64_t, 6>;
// The stamps of a database file and of its WAL, in that order.
using DatabaseStamp = std::array<FileStamp, 2>;

FileStamp stamp_of(const std::optional<struct stat>& file);
// Returns true if the last change was so long before `now` that any later one must give another stamp.
bool is_settled(const FileStamp& stamp, Time now);

// A database's name and an open descriptor of its directory. The database need not exist. Thread-safe.
class DatabaseLocation {
 public:
  // Follows symlinks in `root`, which are the operator's, but none in `relative`. Fails with Code::invalid if
  // `relative` could lead out of `root`.
  static Result<DatabaseLocation> find(const Path& root, const Path& relative);
  // Like find(), with the file's own directory as the root.
  static Result<DatabaseLocation> of(const Path& file);

  const Path& path() const { return path_; }
  const Fd& directory() const { return directory_; }
  std::string name(std::string_view suffix) const { return path_.filename().native() + std::string(suffix); }
  // Opens the database, or its sidecar with that suffix. Returns nothing if the file is absent.
  Result<std::optional<File>> open(std::string_view suffix = "", int access = O_RDONLY) const;
  // Returns the status of the same file without opening it, or nothing if it is absent.
  Result<std::optional<struct stat>> regular_file(std::string_view suffix) const;
  Result<DatabaseStamp> stamp() const;

 private:
  DatabaseLocation(Fd directory, Path path) : directory_(std::move(directory)), path_(std::move(path)) {}

  Fd directory_;  // Not open if the directory is absent.
  Path path_;
};

// Reads `size` bytes, or fewer if the file ends first.
Result<std::string> read_part(const File& file, int64_t offset, size_t size);
// Waits with Code::conflict unless the files at `location` still have that stamp.
Status require_unchanged(const DatabaseLocation& location, const DatabaseStamp& stamp);
// Reads the mode from the database's header. Returns true if that is encrypted, since the mode is then
// unknown.
Result<bool> may_be_in_wal_mode(const File& database);

}  // namespace rehome::replica
