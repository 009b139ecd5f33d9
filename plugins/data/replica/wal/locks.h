// The advisory locks by which SQLite's connections keep out of each other's way. rehome takes only shared
// ones, which need no right to write, and never waits in the kernel for one.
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

// Of the database file. rehome takes them only to copy a WAL database: while `shared` is held, a closing
// connection leaves its log behind, which SQLite would lay over whatever file takes the name next.
namespace database_lock {
constexpr LockRange pending{first_lock_byte};          // A writer has it while it waits for readers.
constexpr LockRange reserved{first_lock_byte + 1};     // A writer with a journal has it throughout.
constexpr LockRange shared{first_lock_byte + 2, 510};  // Shared by all connections to a WAL database.
}  // namespace database_lock

// Of the -shm file.
namespace index_lock {
constexpr LockRange checkpoint{121};
constexpr LockRange backfill{123};  // While it is shared, no frame is copied into the database file.
constexpr LockRange in_use{128};    // Whoever finds it free builds the index anew, so rehome only asks.
// While one of these, 1 to 4, is shared, the log is neither restarted nor truncated.
constexpr LockRange reader(size_t slot) { return {backfill.start + static_cast<int64_t>(slot)}; }
}  // namespace index_lock

enum class Held { no, shared, exclusively };

// By anyone but this open file. A lock that cannot be asked about counts as exclusive.
Held held_by_others(const File& file, LockRange range);

// It belongs to the open file, which must outlive it, so closing another descriptor does not drop it.
class SharedLock {
 public:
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

// Keeps a WAL database's file and its committed frames as they are. The app goes on committing, but its
// checkpoints wait, so a freeze must be brief. A connection that has the database alone, as the last one
// has while it closes, does not heed it.
class CheckpointBlocker {
 public:
  // Nothing when the database has no index, or a checkpoint does not end soon.
  static Result<std::optional<CheckpointBlocker>> take(const DatabaseLocation& location);

 private:
  CheckpointBlocker(File shm, SharedLock file, SharedLock log)
      : shm_(std::move(shm)), file_(std::move(file)), log_(std::move(log)) {}

  File shm_;
  SharedLock file_;
  SharedLock log_;
};

}  // namespace rehome::replica
