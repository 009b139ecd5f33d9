// The hooks that the agent calls when it starts an instance, and that the roles call during a move.
#include "plugins/features/builds/build_state.h"
#include "plugins/features/builds/handlers.h"
#include "plugins/features/builds/installer.h"
#include "sdk/cpp/hooks/registry.h"
#include "sdk/internal/crypto/key.h"

namespace rehome::builds {
namespace {

Program program_of(const Call& call, const AppName& app, const Build& build) {
  return {build.version.str(), BuildCache::path_of(call.box(), app, build)};
}

Result<Build> build_in(const Decision& decision) {
  if (decision.build) return *decision.build;
  return failure(Code::forbidden, "{}", decision.failure);
}

Status require_hold(Call& call, const Record& record) {
  const std::optional<Row> row = TRY(call.call(hooks::registry_row, {record.host})).row;
  if (row && !row->hold.empty()) return {};
  return waiting(Code::conflict, "the instance is not held and fenced for this move");
}

// Returns a reader of the channel as it was when the move began. The installer may have missed a promotion
// from just before that. A later promotion must fail the `release` item, so it is ignored here. During the
// pause of a live move there is no time to read the channel, so the reader is empty.
Installer::ReadChannel channel_before_move(Call& call, const Installer& installer, const Record& record) {
  if (!record.move) return {};
  const Move& move = *record.move;
  if (move.mode == Mode::live && move.state != State::preparing) return {};
  return [&]() -> Result<Channel> {
    const Channel now = TRY(installer.read_channel());
    if (now.promoted_at <= move.started_at) return now;
    return TRY(read_decision(call.box(), record)).value_or(Decision()).channel.value_or(now);
  };
}

// A rollback must be able to return the target's writes, so this fails only if the box has no build state at
// all. The registry's copy is written before every start, so it knows what ran.
Result<CarriedBuild> carry_for_rollback(Call& call, const Record& record, LocalBuildState& local) {
  const Status refreshed = local.refresh();
  if (!local.copy()) TRY(refreshed);
  const std::optional<Decision> decision = read_decision(call.box(), record).value_or(std::nullopt);
  const BuildState state =
      with_request_outcome(local.copy().value().state, decision ? decision->request : std::nullopt);
  return CarriedBuild{state, state.arrived_with ? state.arrived_with : state.executed};
}

}  // namespace

Result<Program> before_exec(Call& call, const PlacedInstance& placed) {
  const Record& record = placed.record;
  const Key key = TRY(load_box_key(call.box()));
  const std::optional<BuildCopy> copy = TRY(call.call(hooks::registry_build_copy, {record.host})).copy;
  // Call the hook and not the function, so that the hook's configured timeout applies.
  if (copy && !copy->is_staged && (copy->state.pin || copy->state.manual))
    TRY(call.call(hooks::builds_refresh, record));

  const Installer installer(call, key, call.state<PluginState>().cache, placed);
  LocalBuildState local = TRY(LocalBuildState::open(call, key, record));
  // After a sleep, the channel in the decision file may be of any age.
  const auto newest_channel = [&]() -> Result<Channel> {
    const std::optional<KnownChannels::Known> known =
        call.state<PluginState>().channels.find(placed.instance.app);
    return known && known->channel.build ? known->channel : installer.read_channel();
  };
  const Installer::ReadChannel channel =
      placed.instance.app.sleep ? newest_channel : Installer::ReadChannel();
  // The compare-and-swap confirms the choice. If the state has changed meanwhile, the choice is made again.
  const BuildState written = TRY(local.change([&](const BuildState& state) -> Result<BuildState> {
    const Decision decision = TRY(installer.install(state, channel));
    BuildState next = after_exec(with_request_outcome(state, decision.request), TRY(build_in(decision)));
    ++next.counter;
    return next;
  }));
  return program_of(call, record.app, written.executed.value());
}

Result<Program> last_ran(Call& call, const Instance& instance) {
  const std::optional<BuildCopy> copy = TRY(call.call(hooks::registry_build_copy, {instance.host})).copy;
  const std::optional<Build> build = copy && !copy->state.arrived_with ? copy->state.executed : std::nullopt;
  if (build && call.state<PluginState>().cache.has(call.box(), instance.app, *build))
    return program_of(call, instance.app.name, *build);
  return waiting(Code::unavailable,
                 "only a verified build that last ran here may run now, and there is none");
}

Status refresh(Call& call, const Record& record) {
  const Key key = TRY(load_box_key(call.box()));
  return TRY(LocalBuildState::open(call, key, record)).refresh();
}

Result<CarriedBuild> carry(Call& call, const PlacedInstance& placed) {
  const Record& record = placed.record;
  const Key key = TRY(load_box_key(call.box()));
  if (record.state() != State::preparing) TRY(require_hold(call, record));
  const Installer installer(call, key, call.state<PluginState>().cache, placed);
  LocalBuildState local = TRY(LocalBuildState::open(call, key, record));
  if (record.state() == State::rolling_back) return carry_for_rollback(call, record, local);
  TRY(local.refresh());
  BuildState state = local.copy().value().state;
  const Decision decision = TRY(installer.install(state, channel_before_move(call, installer, record)));
  const auto merge = [&](BuildState present) {
    return with_request_outcome(std::move(present), decision.request);
  };
  if (merge(state) != state)
    state = record.state() == State::preparing ? merge(state) : TRY(local.change(merge));
  return CarriedBuild{state, TRY(build_in(decision))};
}

Result<Expectation> expect(Call& call, const ArrivalRequest& request) {
  const Record& record = request.record;
  const CarriedBuild& carried = request.carried;
  const Key key = TRY(load_box_key(call.box()));
  const PlacedInstance placed{record, request.instance};
  const Installer installer(call, key, call.state<PluginState>().cache, placed);
  // An unreadable decision file would refuse the start, and it is better to find that out now.
  TRY(read_decision(call.box(), record));
  const Decision decision = TRY(installer.decide(carried.state.value_or(new_state(record)), carried.build,
                                                 [&] { return installer.read_channel(); }));
  if (!decision.failure.empty() && decision.build != carried.build)
    return failure(Code::forbidden, "{}", decision.failure);
  const Build build = TRY(build_in(decision));
  return Expectation{build, program_of(call, record.app, build).path,
                     TRY(read_live_link(call.box(), record.host))};
}

Status adopt(Call& call, const ArrivalRequest& request) {
  const Key key = TRY(load_box_key(call.box()));
  BuildState state = request.carried.state.value_or(new_state(request.record));
  state.arrived_with = request.carried.build;
  LocalBuildState local = TRY(LocalBuildState::open(call, key, request.record));
  TRY(local.stage(std::move(state)));
  // Write the state to the store too: if the registry were lost, the state of an earlier stay on this box
  // would apply. In a live move's pause that is skipped, because the start follows at once under the same
  // hold, and writes it. A move that shares a trial may have no such start.
  const Record& record = request.record;
  const bool starts_next = record.move && record.move->mode == Mode::live && !record.move->shares_trial &&
                           !properties(record.state()).is_decided() && record.wish == Wish::running;
  if (!starts_next && local.copy().value().is_staged)
    TRY(local.change([](BuildState staged) { return staged; }));
  return {};
}

}  // namespace rehome::builds
