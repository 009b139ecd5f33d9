// x
#pragma once

#include "sdk/internal/os/xattrs.h"

namespace rehome {

struct FileAttributes {
  int64_t mode = 0;  // Without the type.
  int64_t uid = 0;
  int64_t gid = 0;
  int64_t seconds = 0;
  int64_t nanoseconds = 0;
  Xattrs xattrs;
};

inline std::string parent_path_of(const std::string& path) { return Path(path).parent_path(); }

class ConfinedDirectory {
 public:
  struct Location {
    Fd parent;
    std::string name;
    Path path() const;
  };

  explicit ConfinedDirectory(Path dir) : dir_(std::move(dir)) {}

  const Path& root() const { return dir_; }

  Result<std::optional<Location>> locate(const std::string& path) const;
  Result<Location> require(const std::string& path) const;

  Result<std::optional<struct stat>> status_of(const std::string& path) const;
  Result<std::string> symlink_text(const std::string& path) const;
  Result<FileAttributes> attributes_of(const std::string& path) const;

  Result<const File*> file(const std::string& path, int access);
  void close_file() { open_file_.reset(); }

  Status make_writable(const std::string& path) const;
  Status apply_attributes(const std::string& path, const FileAttributes& wanted) const;
  Status sync() const;

  Failure failed(std::string_view action, const std::string& path) const;

 private:
  Path dir_;
  std::optional<File> open_file_;
  std::pair<std::string, int> opened_as_;
};

}  // namespace rehome
