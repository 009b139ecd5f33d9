// The advisory locks with which SQLite's connections coordinate. The plugin and the follower test them to
// learn what the app is doing, and take some to hold up checkpoints. rehome takes only shared locks, which
// need no write permission, and never blocks in the kernel for one.
#pragma once

#include <optional>

#include "plugins/data/replica/wal/database_location.h"
#include "plugins/lib/sqlite/sqlite_files.h"
#include "sdk/internal/os/files.h"

namespace rehome::replica {

struct LockRange {
  int64_t start = 0;
  int64_t length = 1;
  bool operator==(const LockRange&) const = default;
};

// Locks on the database file. rehome takes them only to copy a WAL database. While `shared` is held, a
// closing connection leaves its WAL behind, and SQLite would apply that WAL to whatever file takes the name
// next.
namespace database_lock {
constexpr LockRange pending{first_lock_byte};          // A writer holds it while it waits for readers.
constexpr LockRange reserved{first_lock_byte + 1};     // A writer with a journal holds it throughout.
constexpr LockRange shared{first_lock_byte + 2, 510};  // Shared by all connections to a WAL database.
}  // namespace database_lock

// Locks on the -shm file.
namespace index_lock {
constexpr LockRange checkpoint{121};
constexpr LockRange backfill{123};  // While it is shared, no frame is copied into the database file.
// A connection that finds this lock free rebuilds the index, so rehome only tests it and never takes it.
constexpr LockRange in_use{128};
// `slot` is 1 to 4. While one of these is shared, the WAL is neither restarted nor truncated.
constexpr LockRange reader(size_t slot) { return {backfill.start + static_cast<int64_t>(slot)}; }
}  // namespace index_lock

enum class Held { no, shared, exclusively };

// Returns how the range is locked by anyone but this open file. If the test fails, it counts as exclusive.
Held held_by_others(const File& file, LockRange range);

// A shared lock, released by the destructor. It is an open file description lock, so closing another
// descriptor of the same file does not drop it. The file must outlive it.
class SharedLock {
 public:
  // Returns nothing if the lock cannot be taken at once.
  static std::optional<SharedLock> try_take(const File& file, LockRange range);

  SharedLock(SharedLock&& other) noexcept : fd_(std::exchange(other.fd_, -1)), range_(other.range_) {}
  SharedLock& operator=(SharedLock&& other) noexcept;
  SharedLock(const SharedLock&) = delete;
  SharedLock& operator=(const SharedLock&) = delete;
  ~SharedLock() { release(); }

  LockRange range() const { return range_; }

 private:
  SharedLock(int fd, LockRange range) : fd_(fd), range_(range) {}
  void release();

  int fd_;
  LockRange range_;
};

// While this object lives, a WAL database's file and its committed frames stay as they are. The app can still
// commit, but its checkpoints wait, so keep it briefly. It does not stop a connection that has the database
// locked exclusively, as the last one has while it closes.
class CheckpointBlocker {
 public:
  // Returns nothing if the database has no index, or if a running checkpoint does not end within 500 ms.
  static Result<std::optional<CheckpointBlocker>> take(const DatabaseLocation& location);

 private:
  CheckpointBlocker(File shm, SharedLock file, SharedLock log)
      : shm_(std::move(shm)), file_(std::move(file)), log_(std::move(log)) {}

  File shm_;
  SharedLock file_;
  SharedLock log_;
};

}  // namespace rehome::replica
