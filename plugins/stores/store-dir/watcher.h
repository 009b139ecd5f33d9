// Hearing that a key may have changed.
#pragma once

#include <condition_variable>
#include <list>

#include "plugins/stores/store-dir/root.h"
#include "sdk/cpp/base/mutex.h"
#include "sdk/cpp/base/time.h"

namespace rehome::store_dir {

// All of a process's waits share one inotify instance: a user may have only 128, and closing one takes
// milliseconds. It has no thread; one of the waiters reads for all.
class KeyWatcher {
  struct Name {
    int watch;
    std::string name;
  };
  struct Subscription {
    std::vector<Name> names;
    bool changed = false;
  };

 public:
  // Covers the key's name, and that of each folder on the way to it, from its construction on.
  class Watch {
   public:
    Watch(KeyWatcher& watcher, const Path& root, const ObjectKey& key);
    Watch(const Watch&) = delete;
    Watch& operator=(const Watch&) = delete;
    ~Watch();

    // Whether the key may have changed, after at most `patience`. Without inotify it always may have.
    bool wait_for_change(Duration patience);

   private:
    KeyWatcher& watcher_;
    std::list<Subscription>::iterator subscription_;
    bool must_poll_ = false;
  };

 private:
  void read_events() REQUIRES(mutex_);
  void mark_changed(int watch, std::string_view name) REQUIRES(mutex_);
  bool is_watched(int watch) const REQUIRES(mutex_);

  Mutex mutex_;
  std::condition_variable events_read_;
  Fd inotify_ GUARDED_BY(mutex_);
  bool reading_ GUARDED_BY(mutex_) = false;
  std::list<Subscription> subscriptions_ GUARDED_BY(mutex_);
};

}  // namespace rehome::store_dir
