// Files, durably. Whatever a function here has changed when it returns ok survives a power loss.
#pragma once

#include <sys/stat.h>

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "sdk/cpp/base/error.h"

namespace rehome {

constexpr mode_t private_file = 0600;
constexpr mode_t private_directory = 0700;
// An app's user passes through these on the way to its own directory.
constexpr mode_t passable_directory = 0711;

// An owned descriptor.
class Fd {
 public:
  Fd() = default;
  explicit Fd(int number) : number_(number) {}
  Fd(Fd&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Fd& operator=(Fd&& other) noexcept;
  Fd(const Fd&) = delete;
  Fd& operator=(const Fd&) = delete;
  ~Fd();

  int get() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }

 private:
  int number_ = -1;
};

// An open file that names itself in its errors.
class File {
 public:
  // O_CLOEXEC is always added.
  static Result<File> open(const Path& path, int flags, mode_t mode = private_file);
  File(Fd fd, Path path) : fd_(std::move(fd)), path_(std::move(path)) {}

  int fd() const { return fd_.get(); }
  const Path& path() const { return path_; }
  Result<struct stat> status() const;
  // Fills `buffer` unless the file ends first, and says how much it filled.
  Result<size_t> read_at(int64_t offset, std::span<char> buffer) const;
  Status write_at(int64_t offset, std::string_view bytes) const;
  Status resize(int64_t size) const;
  Status sync() const;
  // All that is written to the file system that it is on.
  Status sync_file_system() const;

 private:
  Fd fd_;
  Path path_;
};

// An exclusive lock between threads and between processes, which ends with its owner.
class FileLock {
 public:
  // Both create the file if need be. `try_take` waits with Code::conflict when somebody has the lock.
  static Result<FileLock> take(const Path& path);
  static Result<FileLock> try_take(const Path& path);

  FileLock(FileLock&&) noexcept = default;
  FileLock& operator=(FileLock&&) = delete;
  FileLock(const FileLock&) = delete;
  FileLock& operator=(const FileLock&) = delete;
  ~FileLock();

 private:
  explicit FileLock(File file) : file_(std::move(file)) {}
  static Result<FileLock> lock(const Path& path, int how);
  File file_;
};

// Nothing when the path is absent. A last symlink is not followed.
Result<std::optional<struct stat>> inspect(const Path& path);
Result<bool> is_present(const Path& path);

constexpr size_t default_read_limit = size_t{64} << 20U;
Result<std::string> read_file(const Path& path, size_t limit = default_read_limit);
Result<std::optional<std::string>> read_if_present(const Path& path, size_t limit = default_read_limit);
// Sorted. An absent directory is empty.
Result<std::vector<std::string>> list_directory(const Path& directory);

// Those that it creates get exactly `mode`, whatever the umask.
Status make_directories(const Path& directory, mode_t mode = private_directory);
Status sync_directory(const Path& directory);

// Replaces the file in one step, by way of `temporary_of(path)`, and makes missing parents private.
// Writers of one path must take turns.
Status write_durably(const Path& path, std::string_view bytes, mode_t mode = private_file);
// The same for a small JSON file that a restart needs. If the disk is full, it overwrites the existing file
// in place, padded with spaces. That is done only within the first sector, which a power loss cannot tear.
Status write_json_even_if_full(const Path& path, std::string bytes);
Path temporary_of(const Path& path);
// Never replaces anything: Code::conflict when `to` exists.
Status rename_durably(const Path& from, const Path& to);
// Removes a file or a tree, if it is there. For rehome's own scratch only: instance data is parked.
Status remove_durably(const Path& path);

// Never replaces anything: Code::conflict when `to` exists.
Status rename_unsynced(const Path& from, const Path& to);

}  // namespace rehome
