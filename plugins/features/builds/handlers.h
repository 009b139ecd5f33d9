// The builds plugin's state and the handlers of its hooks, which plugin.cpp registers. sdk/cpp/hooks/builds.h
// has the hooks' contracts. Any thread may call a handler.
#pragma once

#include "plugins/features/builds/build_cache.h"
#include "plugins/features/builds/wake.h"
#include "sdk/cpp/base/mutex.h"
#include "sdk/cpp/hooks/builds.h"
#include "sdk/cpp/hooks/upgrades.h"
#include "sdk/cpp/plugin/context.h"

namespace rehome::builds {

// What the plugin keeps in memory between calls.
struct PluginState {
  // How long one pass of the installer may spend on reading build states.
  Duration refresh_budget = 20s;
  BuildCache cache;
  KnownChannels channels;
  // Held for the whole of each pass of the installer.
  Mutex pass_mutex;
  // The last host that a full pass refreshed. The next pass resumes after it.
  HostName refreshed_to GUARDED_BY(pass_mutex);
  // For each app: the builds that were kept when its rows were last read, and until when that stands.
  std::map<AppName, std::pair<std::set<VersionName>, Deadline>> kept GUARDED_BY(pass_mutex);
};

// The next six serve a start or a move, and are in start_and_move.cpp.
//
// builds.before_exec. Chooses and stages the build for a start. The stored build state records it as executed
// before this returns.
Result<Program> before_exec(Call& call, const PlacedInstance& placed);
// builds.last_ran. Works without the store. Waits with Code::unavailable unless the build that last ran is in
// the cache.
Result<Program> last_ran(Call& call, const Instance& instance);
// builds.refresh. Updates the registry's copy of the build state from the store.
Status refresh(Call& call, const Record& record);
// builds.carry. Returns the build state and the build that a seal or a rollback carries. Unless the move is
// still preparing, it waits with Code::conflict until the instance's row is held.
Result<CarriedBuild> carry(Call& call, const PlacedInstance& placed);
// builds.expect. Stages the build that would run here under the carried state, and changes no state.
Result<Expectation> expect(Call& call, const ArrivalRequest& request);
// builds.adopt. Makes the carried state apply on this box, unless this box has a newer one.
Status adopt(Call& call, const ArrivalRequest& request);

// builds.install, in install_pass.cpp. Runs the installer for the given instances. An error with one instance
// is logged, and does not affect the others.
Status install(Call& call, const InstallRequest& request);

// builds.upgrade, in upgrade.cpp.
Result<UpgradeResult> upgrade(Call& call, const UpgradeRequest& request);

// The last two serve an operator on any box, and are in commands.cpp.
//
// builds.wish. Applies `rehome build pin`, `unpin`, `hold`, `unhold` or `update` to the holder's build state.
// Waits with Code::conflict until the holder has taken that state over from the last move.
Result<InstanceBuild> apply_command(Call& call, const WishRequest& request);
// builds.list. What cannot be read is reported under `problems`.
Result<BuildList> list(Call& call, const BuildsRequest& request);

}  // namespace rehome::builds
