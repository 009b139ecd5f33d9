// Follows one WAL and its index until the app deletes them. DatabaseWatcher makes an AttachedWal for each WAL
// that the app creates.
//
// Its only lock is the pin: a shared read lock on the index, which keeps unread frames from being
// overwritten. A connection ignores the pin when it tests whether it is the first or the last, and once it
// has the database locked exclusively.
#pragma once

#include <functional>

#include "plugins/data/replica/follower/file_events.h"
#include "plugins/data/replica/follower/wal_tail.h"
#include "plugins/data/replica/wal/locks.h"

namespace rehome::replica {

// Decides whether the index accounts for every write to the database file. It does as long as some connection
// has it in use, since that connection's lock keeps out any writer that would bypass it. Three things that
// SQLite always does let the events show that there was no gap in that use:
// - A connection that finds the index unused truncates it first.
// - Only the last connection deletes the index.
// - It does so after its checkpoint, and before it deletes the WAL.
class IndexContinuity {
 public:
  enum class State { continuous, closed, in_doubt };
  struct Verdict {
    State state = State::continuous;
    bool index_may_be_new = false;
  };

  // `in_use` says whether a connection had the index in use. `events` must have been taken after that test.
  Verdict judge(bool in_use, const std::vector<FileEvent>& events);

 private:
  // Some of these may have happened after the last test of `in_use`, so the next call judges them again.
  std::vector<FileEvent> last_events_;
};

// The open files of one WAL, with its pin and its tail. Not thread-safe.
class AttachedWal {
 public:
  enum class Progress {
    behind,  // There may be commits that have not been read yet.
    at_last_commit,
    closed,    // The app has checkpointed and deleted the WAL, and the tail has read all of it.
    in_doubt,  // A write may have been missed. The caller must drop this object.
  };

  // Returns null unless a live connection is using the index, since any other index may be stale.
  static Result<std::unique_ptr<AttachedWal>> open(const DatabaseLocation& location);
  AttachedWal(File database, File log, File shm)
      : database_(std::move(database)), log_(std::move(log)), shm_(std::move(shm)) {}

  // These return true if the open files still have their names at `location`.
  Result<bool> has_database_at(const DatabaseLocation& location) const;
  Result<bool> has_sidecars_at(const DatabaseLocation& location) const;
  // Takes the next pin, reads the new commits, and then releases the previous pin. `take_events` must return
  // the file events since it was last called.
  Result<Progress> catch_up(const std::function<std::vector<FileEvent>()>& take_events);
  // Returns true if a write to the database file may be in progress, for which there is no event yet.
  bool may_be_writing() const;

  // The stamp of the database file when it was last checked.
  const FileStamp& stamp() const { return stamp_; }
  // The last commit that was read.
  const WalPosition& position() const { return position_; }
  WalTail& tail() { return tail_; }

 private:
  bool is_in_use() const;
  bool is_locked_exclusively() const;
  Result<bool> changed_without_checkpoint();
  Result<Progress> finish();

  File database_;
  File log_;
  File shm_;
  std::optional<SharedLock> pin_;
  bool index_was_valid_ = true;
  WalIndex index_before_stamp_;
  FileStamp stamp_{};
  IndexContinuity continuity_;
  WalTail tail_;
  WalPosition position_;
};

}  // namespace rehome::replica
