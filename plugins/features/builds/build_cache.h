// The builds that this box has verified and retains.
#pragma once

#include <map>
#include <set>

#include "plugins/features/builds/catalogue.h"
#include "sdk/cpp/base/mutex.h"
#include "sdk/cpp/plugin/call.h"

namespace rehome::builds {

// Any thread may use it.
class BuildCache {
 public:
  static Path path_of(const BoxInfo& box, const AppName& app, const Build& build);

  // Whether the program here is the one that a key which the app trusts has signed.
  bool has(const BoxInfo& box, const App& app, const Build& build);
  // Fetches it unless it is here. Nothing of it is in place before all is verified. It fails for a build
  // that can never be staged as it is, and waits for the store or the disk.
  Status stage(Call& call, const Key& key, const App& app, const Build& build);
  // Removes what was not needed at the last call either: a start may just have staged something new.
  Status prune(const BoxInfo& box, const AppName& app, const std::set<VersionName>& needed);

 private:
  struct Refusal {
    std::vector<std::string> trust;
    Error error;
    Deadline until;
  };

  Mutex mutex_;
  std::map<Path, std::string> hashed_
      GUARDED_BY(mutex_);  // What each program's inode was like when it last had its digest.
  std::map<Path, Refusal> refused_
      GUARDED_BY(mutex_);  // So that a bad build is not fetched for every instance and pass.
  std::map<AppName, std::set<std::string>> unneeded_ GUARDED_BY(mutex_);
};

}  // namespace rehome::builds
