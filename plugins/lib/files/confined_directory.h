// Access to the entries below a directory that never follows a symlink, so that a link which an app has left
// there cannot redirect a write. DirectoryEditor makes its changes through it.
#pragma once

#include "sdk/internal/os/xattrs.h"

namespace rehome {

// An entry's metadata. `seconds` and `nanoseconds` are its modification time.
struct FileAttributes {
  int64_t mode = 0;  // The permission bits, without the file type.
  int64_t uid = 0;
  int64_t gid = 0;
  int64_t seconds = 0;
  int64_t nanoseconds = 0;
  Xattrs xattrs;
};

inline std::string parent_path_of(const std::string& path) { return Path(path).parent_path(); }

// Paths are relative to the directory, and the empty path is the directory itself. The caller ensures that
// they contain no "..". Changes take effect at once, and are durable after `sync`. Not thread-safe.
class ConfinedDirectory {
 public:
  // An entry's open parent directory and its name there, for the *at system calls. The entry need not exist.
  struct Location {
    Fd parent;
    std::string name;
    // Returns a path to the entry through /proc/self/fd, which is valid while this object lives.
    Path path() const;
  };

  explicit ConfinedDirectory(Path dir) : dir_(std::move(dir)) {}

  const Path& root() const { return dir_; }

  // Returns nothing if the entry's parent is absent, or the path leads through a file or a symlink.
  Result<std::optional<Location>> locate(const std::string& path) const;
  // Like `locate`, but fails with Code::corrupt in those cases.
  Result<Location> require(const std::string& path) const;

  // Returns nothing if the entry is absent.
  Result<std::optional<struct stat>> status_of(const std::string& path) const;
  Result<std::string> symlink_text(const std::string& path) const;
  // Fails with Code::corrupt if the entry is absent.
  Result<FileAttributes> attributes_of(const std::string& path) const;

  // Opens an existing file with O_RDONLY or O_WRONLY. The pointer is valid until the next call of `file` or
  // `close_file`. Asking for the same file again reuses the descriptor.
  Result<const File*> file(const std::string& path, int access);
  void close_file() { open_file_.reset(); }

  // Adds the owner's write permission to the entry, unless this process is root and does not need it.
  Status make_writable(const std::string& path) const;
  // Sets the attributes that differ. Does nothing if the entry is absent. If `wanted.nanoseconds` is
  // UTIME_OMIT, the modification time is left alone.
  Status apply_attributes(const std::string& path, const FileAttributes& wanted) const;
  // Syncs the whole file system that the directory is on.
  Status sync() const;

  // Makes an error from errno that names the entry.
  Failure failed(std::string_view action, const std::string& path) const;

 private:
  Path dir_;
  std::optional<File> open_file_;
  std::pair<std::string, int> opened_as_;
};

}  // namespace rehome
