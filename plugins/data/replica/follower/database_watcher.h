// Follows one database, from each log to the next. It opens files only to read them, and creates none.
#pragma once

#include "plugins/data/replica/follower/attached_wal.h"
#include "plugins/data/replica/wal/follower_protocol.h"

namespace rehome::replica {

class DatabaseWatcher {
 public:
  DatabaseWatcher(InotifyQueue& queue, Path root, Path relative)
      : queue_(queue), root_(std::move(root)), relative_(std::move(relative)) {}

  // Reads the new commits and moves the pin. Says whether the app has done anything since the last call.
  bool poll();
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
  // What changed since the last report, besides what the attachment knows of. Nothing on any doubt.
  std::optional<BlockSet> accumulated_;
  // The database file's, from when it held every commit. Until it is written, every change is in its log.
  std::optional<FileStamp> closed_;
  bool file_written_ = false;  // Since the last report.
};

}  // namespace rehome::replica
