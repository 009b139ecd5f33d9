// What is done to a database's files, in order, as the kernel tells it. Nobody can tell that it is heard.
#pragma once

#include <map>
#include <memory>
#include <vector>

#include "plugins/data/replica/wal/database_location.h"

namespace rehome::replica {

enum class FileEvent {
  opened_or_closed,  // Somebody opened the log, or a process that could write to the index closed it.
  file_written,      // The database file.
  index_resized,     // It grew, or was emptied to be built anew. Connections write to it through memory.
  index_deleted,     // As the last connection does when it closes.
  sidecar_changed,   // In any other way, a name now stands for another log or index, or for none.
  lost_track,        // The same for the database file, or events were dropped.
};

class FileEventListener;

// One queue for all of a process's listeners, as a user may have only a few.
class InotifyQueue {
 private:
  friend class FileEventListener;
  enum class Role { database, log, index };
  // A folder's watch, and a name in it.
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

class FileEventListener {
 public:
  // It hears everything from now on, and perhaps some of what came before. The queue must outlive it.
  static Result<std::unique_ptr<FileEventListener>> start(InotifyQueue& queue,
                                                          const DatabaseLocation& location);
  explicit FileEventListener(InotifyQueue& queue) : queue_(queue) {}
  FileEventListener(const FileEventListener&) = delete;
  FileEventListener& operator=(const FileEventListener&) = delete;
  ~FileEventListener();

  // Since the last call, with every system call that has returned by now. Repeats count as one.
  std::vector<FileEvent> take();

 private:
  friend class InotifyQueue;
  void record(FileEvent event);

  InotifyQueue& queue_;
  std::vector<InotifyQueue::Listeners::iterator> entries_;
  std::vector<FileEvent> events_;
};

}  // namespace rehome::replica
