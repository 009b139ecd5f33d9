// Chooses the build of a sleeping instance at its wake, from what the installer has left in memory and on
// this box's disk. A change of the build state is saved only in the registry, and the installer then stores
// it.
#pragma once

#include <map>

#include "plugins/features/builds/choice.h"
#include "sdk/cpp/base/mutex.h"
#include "sdk/cpp/hooks/builds.h"
#include "sdk/cpp/plugin/context.h"
#include "sdk/internal/crypto/key.h"

namespace rehome::builds {

// The channel of each app with `sleep`, as the installer last read it. A sleeping instance's decision file
// does not follow the channel, since that would cost a write for each. Thread-safe.
class KnownChannels {
 public:
  struct Known {
    Channel channel;
    bool is_refused = false;  // The channel's build has failed its verification here.
  };

  // Call this only once the channel's build is staged or refused, so that a wake never waits for a download.
  void set(const App& app, Known known);
  std::optional<Known> find(const App& app) const;

 private:
  mutable Mutex mutex_;
  std::map<std::pair<AppName, std::string>, Known> by_app_and_name_ GUARDED_BY(mutex_);
};

// builds.before_wake.
Result<Program> before_wake(Call& call, const PlacedInstance& placed);

// Stores the build states that wakes have saved only in the registry. It costs one local listing if there is
// none. An error with one instance is logged, and the next call tries it again.
Status store_states_of_wakes(Call& call, const Key& key);

}  // namespace rehome::builds
