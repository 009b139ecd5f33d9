// Files and directories, with errors as values and with durable writes. All of rehome uses it for its own
// state on disk.
//
// A change made by make_directories() or by a function that writes, renames or removes a path survives a
// power loss once the function has returned ok. The exceptions are rename_unsynced() and the methods of File,
// after which the caller syncs. A failed system call is returned as a `wait` error, as os_error() describes.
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
// Lets other users pass through a directory but not list it. An app's user needs that for the directories
// above its own.
constexpr mode_t passable_directory = 0711;

// Owns a file descriptor, and closes it.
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

// An open file, whose errors name its path. Reads and writes take an offset, so threads may share one.
class File {
 public:
  // Like open(2). It always adds O_CLOEXEC.
  static Result<File> open(const Path& path, int flags, mode_t mode = private_file);
  File(Fd fd, Path path) : fd_(std::move(fd)), path_(std::move(path)) {}

  int fd() const { return fd_.get(); }
  const Path& path() const { return path_; }
  Result<struct stat> status() const;
  // Fills `buffer` unless the file ends first, and returns the number of bytes read.
  Result<size_t> read_at(int64_t offset, std::span<char> buffer) const;
  // Writes all of the bytes. They are not durable until sync().
  Status write_at(int64_t offset, std::string_view bytes) const;
  Status resize(int64_t size) const;
  Status sync() const;
  // Syncs everything on the file system that holds this file.
  Status sync_file_system() const;

 private:
  Fd fd_;
  Path path_;
};

// An exclusive flock(2) on a file, which excludes both other threads and other processes. It is released when
// the object is destroyed or the process dies.
class FileLock {
 public:
  // Both create the file if it is absent. take() blocks until the lock is free, and cannot be cancelled.
  // try_take() returns at once, and waits with Code::conflict if somebody holds the lock.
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

// Like lstat(2), so a final symlink is not followed. Returns nullopt if the path is absent.
Result<std::optional<struct stat>> inspect(const Path& path);
// Returns true for a dangling symlink too.
Result<bool> is_present(const Path& path);

constexpr size_t default_read_limit = size_t{64} << 20U;
// Reads a whole file, which may be a pipe or in /proc. Fails with Code::invalid if it is larger than `limit`.
Result<std::string> read_file(const Path& path, size_t limit = default_read_limit);
// Like read_file(), but returns nullopt if the file is absent.
Result<std::optional<std::string>> read_if_present(const Path& path, size_t limit = default_read_limit);
// Returns the sorted names, without "." and "..". An absent directory counts as empty.
Result<std::vector<std::string>> list_directory(const Path& directory);

// Creates the directory and any missing parents. Those that it creates get exactly `mode`, whatever the
// umask.
Status make_directories(const Path& directory, mode_t mode = private_directory);
// Makes earlier changes to the directory's entries durable.
Status sync_directory(const Path& directory);

// Creates or replaces the file atomically, by renaming temporary_of(path) over it. Missing parents are
// created with mode 0700. Two writers of one path must not overlap, since they would share the temporary
// file.
Status write_durably(const Path& path, std::string_view bytes, mode_t mode = private_file);
// Like write_durably(), for a small JSON file that is needed to restart an app. If the disk is full, it
// overwrites the existing file in place, padded with spaces. It does that only if the file fits in one
// sector, which a power loss cannot tear.
Status write_json_even_if_full(const Path& path, std::string bytes);
// Returns ".NAME.tmp" in the directory of `path`.
Path temporary_of(const Path& path);
// Renames a file or a directory. It never replaces anything, and waits with Code::conflict if `to` exists.
Status rename_durably(const Path& from, const Path& to);
// Removes a file or a whole tree, and succeeds if there is none. It follows no symlink, and does not enter a
// mount point. Use it only for rehome's own files: instance data is parked, and not deleted.
Status remove_durably(const Path& path);

// Like rename_durably(), but without the syncs. It is for a batch of renames, after which the caller syncs
// the directories once.
Status rename_unsynced(const Path& from, const Path& to);

}  // namespace rehome
