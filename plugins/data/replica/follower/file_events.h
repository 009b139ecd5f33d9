// What is done to a database's files, in order, as the kernel tells it. Nobody can tell that it is heard.
#pragma once

#include <map>
#include <memory>
#include <vector>

#include "plugins/data/replica/wal/database_location.h"

namespace rehome::replica {

enum class Event {
  came_or_went,     // Somebody opened the log, or a process that could write to the index closed it.
  file_written,     // The database file.
  index_resized,    // It grew, or was emptied to be built anew. Connections write to it through memory.
  index_deleted,    // As the last connection does when it closes.
  sidecar_changed,  // In any other way, a name now stands for another log or index, or for none.
  lost_track,       // The same for the database file, or events were dropped.
};

class Listener;

// One queue for all of a process's listeners, as a user may have only a few.
class EventQueue {
 private:
  friend class Listener;
  enum class Role { database, log, index };
  // A folder's watch, and a name in it.
  using Key = std::pair<int, std::string>;
  using Listeners = std::multimap<Key, std::pair<Listener*, Role>>;

  static std::optional<Event> meaning_of(uint32_t mask, Role role);
  Result<int> watch(const Place& place);
  void deliver();
  void deliver(const Key& key, uint32_t mask);
  void lose_track();

  Fd inotify_;
  Listeners listeners_;
};

class Listener {
 public:
  // It hears everything from now on, and perhaps some of what came before. The queue must outlive it.
  static Result<std::unique_ptr<Listener>> start(EventQueue& queue, const Place& place);
  explicit Listener(EventQueue& queue) : queue_(queue) {}
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  ~Listener();

  // Since the last call, with every system call that has returned by now. Repeats count as one.
  std::vector<Event> take();

 private:
  friend class EventQueue;
  void hear(Event event);

  EventQueue& queue_;
  std::vector<EventQueue::Listeners::iterator> entries_;
  std::vector<Event> heard_;
};

}  // namespace rehome::replica
