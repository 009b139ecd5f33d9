// What the plugin keeps between calls.
#pragma once

#include "plugins/features/builds/build_cache.h"
#include "sdk/cpp/base/mutex.h"
#include "sdk/cpp/hooks/builds.h"
#include "sdk/cpp/plugin/call.h"

namespace rehome::builds {

struct PluginState {
  Duration refresh_budget = 20s;
  BuildCache cache;
  Mutex pass_mutex;                              // Held through each of the installer's passes.
  HostName refreshed_to GUARDED_BY(pass_mutex);  // Where the last full refresh stopped.
};

Result<Program> before_exec(Call& call, const PlacedInstance& placed);
Result<Program> last_ran(Call& call, const Instance& instance);
Status refresh(Call& call, const Record& record);
Result<CarriedBuild> carry(Call& call, const PlacedInstance& placed);
Result<Expectation> expect(Call& call, const ArrivalRequest& request);
Status adopt(Call& call, const ArrivalRequest& request);

// One instance's trouble is logged, and holds up no other.
Status install(Call& call, const InstallRequest& request);

// Waits with Code::conflict until the holder has taken the state over from the last move.
Result<InstanceBuild> apply_command(Call& call, const WishRequest& request);
Result<BuildList> list(Call& call, const BuildsRequest& request);

}  // namespace rehome::builds
