// Follows one log and its index, until the app deletes them. Its only lock is the pin, which a connection
// heeds neither when it asks whether it is the first or the last, nor once it has the database alone.
#pragma once

#include <functional>

#include "plugins/data/replica/follower/file_events.h"
#include "plugins/data/replica/follower/wal_tail.h"
#include "plugins/data/replica/wal/locks.h"

namespace rehome::replica {

class IndexContinuity {
 public:
  enum class State { continuous, closed, in_doubt };
  struct Verdict {
    State state = State::continuous;
    bool index_may_be_new = false;
  };

  // `in_use` is what a look at the index found, and `events` were taken after that look.
  Verdict judge(bool in_use, const std::vector<FileEvent>& events);

 private:
  // Some may have come after the last look, so the next one judges them again.
  std::vector<FileEvent> last_events_;
};

class AttachedWal {
 public:
  enum class Progress {
    behind,
    at_last_commit,
    closed,  // The file holds every commit, and the tail has them all. Nothing more will come.
    in_doubt,
  };

  // Null unless a live connection uses the index: any other may be stale.
  static Result<std::unique_ptr<AttachedWal>> open(const DatabaseLocation& location);
  AttachedWal(File database, File log, File shm)
      : database_(std::move(database)), log_(std::move(log)), shm_(std::move(shm)) {}

  Result<bool> has_database_at(const DatabaseLocation& location) const;
  Result<bool> has_sidecars_at(const DatabaseLocation& location) const;
  // Takes the next pin, reads, and then drops the last one. `listen` gives the events since its last call.
  Result<Progress> catch_up(const std::function<std::vector<FileEvent>()>& take_events);
  // Whether a write to the file may be under way, of which no event has told yet.
  bool may_be_writing() const;

  const FileStamp& stamp() const { return stamp_; }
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
