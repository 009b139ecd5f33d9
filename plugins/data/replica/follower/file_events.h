// Turns inotify events on a database's directory into an ordered list of what happened to the database, its
// WAL and its index. The follower uses that order to prove that it missed no write. The app cannot tell that
// it is being watched. Not thread-safe.
#pragma once

#include <map>
#include <memory>
#include <vector>

#include "plugins/data/replica/wal/database_location.h"

namespace rehome::replica {

enum class FileEvent {
  opened_or_closed,  // A process opened the WAL, or closed the index that it had open for writing.
  file_written,      // The database file was written.
  index_resized,     // The index grew or was truncated for a rebuild. Its other writes use mmap.
  index_deleted,     // The last connection does this when it closes.
  sidecar_changed,   // The WAL or the index was created, renamed or deleted in any other way.
  lost_track,        // The database file was created, renamed or deleted, or events were dropped.
};

class FileEventListener;

// One inotify instance for all listeners of the process, since a user may have only a few instances.
class InotifyQueue {
 private:
  friend class FileEventListener;
  enum class Role { database, log, index };
  // The watch descriptor of a directory, and a name in that directory.
  using Key = std::pair<int, std::string>;
  using Listeners = std::multimap<Key, std::pair<FileEventListener*, Role>>;

  static std::optional<FileEvent> meaning_of(uint32_t mask, Role role);
  Result<int> watch(const DatabaseLocation& location);
  void deliver();
  void deliver(const Key& key, uint32_t mask);
  void lose_track();

  Fd inotify_;
  Listeners listeners_;
};

// Collects the events of one database.
class FileEventListener {
 public:
  // The listener gets every event from now on, and perhaps some earlier ones. The queue must outlive it.
  static Result<std::unique_ptr<FileEventListener>> start(InotifyQueue& queue,
                                                          const DatabaseLocation& location);
  explicit FileEventListener(InotifyQueue& queue) : queue_(queue) {}
  FileEventListener(const FileEventListener&) = delete;
  FileEventListener& operator=(const FileEventListener&) = delete;
  ~FileEventListener();

  // Returns the events since the last call, including those of every system call that has returned by now.
  // Consecutive equal events are merged.
  std::vector<FileEvent> take();

 private:
  friend class InotifyQueue;
  void record(FileEvent event);

  InotifyQueue& queue_;
  std::vector<InotifyQueue::Listeners::iterator> entries_;
  std::vector<FileEvent> events_;
};

}  // namespace rehome::replica
