// Hearing that a key may have changed.
#pragma once

#include <condition_variable>
#include <list>
#include <mutex>

#include "plugins/stores/store-dir/root.h"
#include "sdk/cpp/base/time.h"

namespace rehome::store_dir {

// All of a process's waits share one inotify instance: a user may have only 128, and closing one takes
// milliseconds. It has no thread; one of the waiters reads for all.
class Watcher {
  struct Name {
    int watch;
    std::string name;
  };
  struct Interest {
    std::vector<Name> names;
    bool stirred = false;
  };

 public:
  // Covers the key's name, and that of each folder on the way to it, from its construction on.
  class Watch {
   public:
    Watch(Watcher& watcher, const Path& root, const ObjectKey& key);
    Watch(const Watch&) = delete;
    Watch& operator=(const Watch&) = delete;
    ~Watch();

    // Whether the key may have changed, after at most `patience`. Without inotify it always may have.
    bool stirs_within(Duration patience);

   private:
    Watcher& watcher_;
    std::list<Interest>::iterator interest_;
    bool deaf_ = false;
  };

 private:
  void read_events();
  void stir(int watch, std::string_view name);
  bool is_watched(int watch) const;

  std::mutex mutex_;
  std::condition_variable read_;
  Fd inotify_;
  bool reading_ = false;
  std::list<Interest> interests_;
};

}  // namespace rehome::store_dir
