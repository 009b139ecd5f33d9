// Follows one database for the follower's main loop, from each WAL to the next. It opens files only for
// reading, and creates none. An error is never returned: it makes the next report say that the changes are
// unknown.
#pragma once

#include "plugins/data/replica/follower/attached_wal.h"
#include "plugins/data/replica/wal/follower_protocol.h"

namespace rehome::replica {

class DatabaseWatcher {
 public:
  // `relative` is the database's path below `root`. The queue must outlive the watcher.
  DatabaseWatcher(InotifyQueue& queue, Path root, Path relative)
      : queue_(queue), root_(std::move(root)), relative_(std::move(relative)) {}

  // Reads the new commits and moves the pin. Returns true if the WAL has advanced since the last call.
  bool poll();
  // Catches up, and returns the changes since the last report. `reading` is FollowerRequest::reading.
  FollowerReport report(bool reading);

 private:
  Result<bool> try_poll();
  Result<bool> attach();
  Result<bool> catch_up();
  Status listen_at(const DatabaseLocation& location);
  std::vector<FileEvent> take_events();
  void accumulate(const std::optional<BlockSet>& blocks);
  void mark_changes_unknown();
  void detach();
  Result<std::optional<WalPosition>> reach_last_commit();
  Result<bool> is_closed();

  InotifyQueue& queue_;
  Path root_;
  Path relative_;
  std::unique_ptr<FileEventListener> listener_;
  std::unique_ptr<AttachedWal> wal_;
  // The changes since the last report, apart from those that `wal_` still holds. Unset if one may have been
  // missed.
  std::optional<BlockSet> accumulated_;
  // The stamp of the database file from when it held every commit. Until the file is written again, every
  // change is in its WAL.
  std::optional<FileStamp> closed_;
  bool file_written_ = false;  // Since the last report.
};

}  // namespace rehome::replica
