// Wakes store.wait, through inotify, when a key of a directory store may have changed. inotify reports only
// this machine's writes, so the caller must also reread the object from time to time.
#pragma once

#include <condition_variable>
#include <list>

#include "plugins/stores/store-dir/root.h"
#include "sdk/cpp/base/mutex.h"
#include "sdk/cpp/base/time.h"

namespace rehome::store_dir {

// All of a process's waits share one inotify instance, because a user may have only 128, and closing one
// takes milliseconds. There is no background thread: one of the waiters reads the events for all.
// Thread-safe.
class KeyWatcher {
  // A name in a watched folder. `watch` is inotify's watch descriptor for that folder.
  struct Name {
    int watch;
    std::string name;
  };
  // The state of one Watch. `mutex_` guards it.
  struct Subscription {
    std::vector<Name> names;
    bool changed = false;
  };

 public:
  // Watches a key's file, and each folder on the way to it, from its construction on. Create it before
  // reading the object, so that no change is missed. One thread uses it.
  class Watch {
   public:
    Watch(KeyWatcher& watcher, const Path& root, const ObjectKey& key);
    Watch(const Watch&) = delete;
    Watch& operator=(const Watch&) = delete;
    ~Watch();

    // Waits for at most `patience`, and returns true if the key may have changed since this Watch was
    // created. It may return false early. If inotify is not available, it sleeps and returns true.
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
  // True while one waiter polls `inotify_` for all. The others wait on `events_read_`.
  bool reading_ GUARDED_BY(mutex_) = false;
  std::list<Subscription> subscriptions_ GUARDED_BY(mutex_);
};

}  // namespace rehome::store_dir
