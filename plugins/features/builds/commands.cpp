// The hooks behind the `rehome build` commands that change or show an instance's build state. They work from
// any box.
#include <algorithm>

#include "plugins/features/builds/build_state.h"
#include "plugins/features/builds/catalogue.h"
#include "plugins/features/builds/handlers.h"
#include "sdk/cpp/types/fleet.h"
#include "sdk/internal/crypto/key.h"
#include "sdk/internal/store/fleet_entries.h"
#include "sdk/internal/store/lease.h"

namespace rehome::builds {
namespace {

Result<StoredBuildState> holders_state(Call& call, const Key& key, const Record& record) {
  if (record.holder == call.box().name)
    return StoredBuildState(call, key, record, lease_store(call.box()), record.holder);
  const std::optional<FleetEntry> holder = TRY(read_fleet_entry(call, record.holder));
  if (!holder) return failure(Code::invalid, "box {} is not in the fleet; start its agent", record.holder);
  const BoxInfo box{.data_store = holder->data_store ? TRY(trusted_url(key, *holder->data_store)) : ""};
  return StoredBuildState(call, key, record, lease_store(box), record.holder);
}

InstanceBuild describe(const Record& record, const std::optional<BuildState>& stored) {
  const BuildState state = stored.value_or(BuildState());
  const auto version = [](const std::optional<Build>& build) {
    return build ? std::optional(build->version) : std::nullopt;
  };
  return {record.host,        record.app,   record.holder, version(state.executed),
          version(state.pin), state.manual, state.request};
}

Result<BuildState> with_command_applied(BuildState state, const WishRequest& request,
                                        const std::optional<Build>& build, const std::string& id) {
  const HostName& host = request.record.host;
  if (build) TRY(check_not_older(*build, state.executed, request.allow_older, host.str()));
  switch (request.wish) {
    case BuildWish::pin:
      state.pin = build ? build : state.executed;
      if (!state.pin) return failure(Code::invalid, "{} has run no build yet; name the version to pin", host);
      state.arrived_with.reset();
      break;
    case BuildWish::unpin:
      state.pin.reset();
      break;
    case BuildWish::hold:
    case BuildWish::unhold:
      state.manual = request.wish == BuildWish::hold;
      break;
    case BuildWish::update:
      if (state.pin) {
        return failure(Code::invalid,
                       "{0} is pinned to {1}; pin another version, or `rehome build unpin {0}`", host,
                       state.pin->version);
      }
      if (!state.request || state.request->id != id) state.request = {id, build};
      state.arrived_with.reset();
      break;
  }
  return state;
}

}  // namespace

Result<InstanceBuild> apply_command(Call& call, const WishRequest& request) {
  const Record& record = request.record;
  const Key key = TRY(load_box_key(call.box()));
  const Catalogue catalogue(call, key);
  std::optional<Build> build;
  if (request.version) build = TRY(catalogue.manifest(record.app, *request.version)).build;
  if (!build && TRY(catalogue.list(record.app)).builds.empty())
    return failure(Code::not_found, "no build of app {} is published; see `rehome build publish`",
                   record.app);
  const std::string id = random_id("up_");
  const auto apply = [&](const std::optional<BuildState>& stored) -> Result<BuildState> {
    if (stored && stored->generation >= record.generation)
      return with_command_applied(*stored, request, build, id);
    // With no state, nothing shows what has run, so trust the operator. Using the time as the counter makes
    // this state newer than any copy that turns up later.
    if (!stored && request.wish == BuildWish::pin && build && request.allow_older)
      return with_command_applied({record.host, record.incarnation, record.generation, call.now().unix_ms},
                                  request, build, id);
    return waiting(Code::conflict, "box {} has yet to take over the build state of {}; its agent must run",
                   record.holder, record.host);
  };
  return describe(record, TRY(TRY(holders_state(call, key, record)).change(apply)).state);
}

Result<BuildList> list(Call& call, const BuildsRequest& request) {
  const Key key = TRY(load_box_key(call.box()));
  BuildList all = TRY(Catalogue(call, key).list(request.app));
  for (const Record& record : request.records) {
    if (std::ranges::count(all.builds, record.app, &PublishedBuild::app) == 0) continue;
    const Result<VersionedState> seen =
        holders_state(call, key, record).and_then([](const StoredBuildState& stored) {
          return stored.read();
        });
    if (seen) all.instances.push_back(describe(record, seen->state));
    if (!seen) all.problems.push_back(text("{}: {}", record.host, seen.error().reason));
  }
  return all;
}

}  // namespace rehome::builds
