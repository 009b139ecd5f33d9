// This box's verified copies of published builds, under DATA_DIR/builds/apps. The installer fills the cache,
// and apps are started from it. To stage a build is to download and verify it.
#pragma once

#include <map>
#include <set>

#include "plugins/features/builds/catalogue.h"
#include "sdk/cpp/base/mutex.h"
#include "sdk/cpp/plugin/context.h"

namespace rehome::builds {

// Thread-safe. A file lock for each app also orders downloads and pruning between processes.
class BuildCache {
 public:
  // Returns where the build's program is once it is staged.
  static Path path_of(const BoxInfo& box, const AppName& app, const Build& build);

  // Returns true if the program is here, is intact, and is signed by a key that the app trusts. It is hashed
  // again only if its inode, size or change time differs.
  bool has(const BoxInfo& box, const App& app, const Build& build);
  // Downloads the build unless it is here. It appears only once it is verified and durable. Waits if the
  // store or the disk is the problem. Fails if the build itself is, and repeats that failure for a minute
  // without downloading again.
  Status stage(Call& call, const Key& key, const App& app, const Build& build);
  // Deletes the app's builds that were needed neither now nor at the previous call. The delay spares a build
  // that a start has only just staged.
  Status prune(const BoxInfo& box, const AppName& app, const std::set<VersionName>& needed);

  // While one of these lives, none of the app's builds is pruned. An upgrade needs that, because no build
  // state names its new build yet.
  class Reservation {
   public:
    Reservation(BuildCache& cache, AppName app);
    Reservation(const Reservation&) = delete;
    Reservation& operator=(const Reservation&) = delete;
    ~Reservation();

   private:
    BuildCache& cache_;
    AppName app_;
  };

 private:
  struct Refusal {
    std::vector<std::string> trust;
    Error error;
    Deadline until;
  };

  Mutex mutex_;
  // Each program's inode number, size and change time when its digest last matched.
  std::map<Path, std::string> hashed_ GUARDED_BY(mutex_);
  // Recent failures, so that a bad build is not downloaded again for every instance and pass.
  std::map<Path, Refusal> refused_ GUARDED_BY(mutex_);
  // The versions that the previous call of `prune` found unneeded.
  std::map<AppName, std::set<std::string>> unneeded_ GUARDED_BY(mutex_);
  std::map<AppName, int> reservations_ GUARDED_BY(mutex_);
};

}  // namespace rehome::builds
