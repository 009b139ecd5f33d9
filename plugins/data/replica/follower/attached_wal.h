// Follows one log and its index, until the app deletes them. Its only lock is the pin, which a connection
// heeds neither when it asks whether it is the first or the last, nor once it has the database alone.
#pragma once

#include <functional>

#include "plugins/data/replica/follower/file_events.h"
#include "plugins/data/replica/follower/wal_tail.h"
#include "plugins/data/replica/wal/locks.h"

namespace rehome::replica {

class Session {
 public:
  enum class State { goes_on, closed, in_doubt };
  struct Verdict {
    State state = State::goes_on;
    bool index_may_be_new = false;
  };

  // `in_use` is what a look at the index found, and `events` were taken after that look.
  Verdict judge(bool in_use, const std::vector<Event>& events);

 private:
  // Some may have come after the last look, so the next one judges them again.
  std::vector<Event> last_events_;
};

class Attachment {
 public:
  enum class Progress {
    behind,
    at_last_commit,
    closed,  // The file holds every commit, and the tail has them all. Nothing more will come.
    in_doubt,
  };

  // Null unless a live connection uses the index: any other may be stale.
  static Result<std::unique_ptr<Attachment>> open(const Place& place);
  Attachment(File database, File log, File shm)
      : database_(std::move(database)), log_(std::move(log)), shm_(std::move(shm)) {}

  Result<bool> has_database_at(const Place& place) const;
  Result<bool> has_sidecars_at(const Place& place) const;
  // Takes the next pin, reads, and then drops the last one. `listen` gives the events since its last call.
  Result<Progress> catch_up(const std::function<std::vector<Event>()>& listen);
  // Whether a write to the file may be under way, of which no event has told yet.
  bool may_be_writing() const;

  const FileStamp& stamp() const { return stamp_; }
  const LogPosition& position() const { return position_; }
  Tail& tail() { return tail_; }

 private:
  bool is_in_use() const;
  bool is_held_alone() const;
  Result<bool> is_bypassed();
  Result<Progress> finish();

  File database_;
  File log_;
  File shm_;
  std::optional<SharedLock> pin_;
  bool index_was_valid_ = true;
  WalIndex index_before_stamp_;
  FileStamp stamp_{};
  Session session_;
  Tail tail_;
  LogPosition position_;
};

}  // namespace rehome::replica
