#include "plugins/features/builds/wake.h"

#include "plugins/features/builds/build_state.h"
#include "plugins/features/builds/handlers.h"
#include "plugins/features/builds/installer.h"
#include "sdk/cpp/hooks/registry.h"
#include "sdk/internal/box/disk.h"

namespace rehome::builds {
namespace {

// Has an empty file for each host whose wake has changed its build state, until the store has that state. The
// instance may be asleep again by then, and no pass of the installer would look at it.
Path unstored_states(const BoxInfo& box) { return box.data_dir / "builds" / "unstored"; }

Failure needs_store(const char* why) {
  return waiting(Code::unavailable, "the build cannot be chosen without the store, as {}", why);
}

// Follows Installer::decide, but downloads nothing.
Result<Build> choose_staged(Call& call, const App& app, const BuildState& state, const Decision& last) {
  PluginState& plugin = call.state<PluginState>();
  if (is_pending(state.request) && !state.request->build) return needs_store("an update has been requested");
  std::optional<Choice> choice = choose(state, std::nullopt, last.build);
  if (!choice) {
    const std::optional<KnownChannels::Known> known = plugin.channels.find(app);
    if (known) choice = choose(state, known->channel, last.build);
    if (!choice) return needs_store("the channel's build is not known");
    if (known->is_refused && state.executed) choice->build = *state.executed;
  }
  if (!plugin.cache.has(call.box(), app, choice->build)) return needs_store("its build is not on this box");
  return choice->build;
}

Status store_state_of_wake(Call& call, const Key& key, const HostName& host) {
  const Path reminder = unstored_states(call.box()) / host.str();
  const std::optional<BuildCopy> copy = TRY(call.call(hooks::registry_build_copy, {host})).copy;
  if (!copy) return remove_durably(reminder);
  const Record record{
      .host = host, .incarnation = copy->state.incarnation, .generation = copy->state.generation};
  LocalBuildState local = TRY(LocalBuildState::open(call, key, record));
  if (local.copy() && local.copy()->is_staged) TRY(local.change([](BuildState staged) { return staged; }));
  return remove_durably(reminder);
}

}  // namespace

void KnownChannels::set(const App& app, Known known) {
  const Lock lock(mutex_);
  by_app_and_name_.insert_or_assign({app.name, app.builds.value_or(BuildSource()).channel}, std::move(known));
}

std::optional<KnownChannels::Known> KnownChannels::find(const App& app) const {
  const Lock lock(mutex_);
  const auto found = by_app_and_name_.find({app.name, app.builds.value_or(BuildSource()).channel});
  return found != by_app_and_name_.end() ? std::optional(found->second) : std::nullopt;
}

Result<Program> before_wake(Call& call, const PlacedInstance& placed) {
  const auto& [record, instance] = placed;
  // The installer saves the copy before the decision, so reading them in this order needs no lock.
  const std::optional<Decision> last = TRY(read_decision(call.box(), record));
  const std::optional<BuildCopy> copy = TRY(call.call(hooks::registry_build_copy, {record.host})).copy;
  if (!last || last->revision < record.revision || !copy || copy->unread ||
      copy->state.incarnation != record.incarnation || copy->state.generation < record.generation)
    return needs_store("the build state may have changed there");

  const BuildState state = with_request_outcome(copy->state, last->request);
  const Build build = TRY(choose_staged(call, instance.app, state, *last));
  const Program program{build.version.str(), BuildCache::path_of(call.box(), record.app, build)};
  BuildCopy next = *copy;
  next.state = after_exec(state, build);
  if (next == copy) return program;

  // The installer may hold the lock while it waits for the store.
  const FileLock lock = TRY(FileLock::try_take(build_lock_file(call.box(), record.host)));
  if (TRY(call.call(hooks::registry_build_copy, {record.host})).copy != copy)
    return needs_store("the build state has just changed");
  TRY(write_durably(unstored_states(call.box()) / record.host.str(), ""));
  // The counter stays, so that a command which changes the stored state meanwhile makes that the newer one.
  next.is_staged = true;
  TRY(call.call(hooks::registry_set_build_copy, next));
  return program;
}

Status store_states_of_wakes(Call& call, const Key& key) {
  for (const std::string& name : TRY(list_directory(unstored_states(call.box())))) {
    const Result<HostName> host = HostName::parse(name);
    const Status stored = host ? store_state_of_wake(call, key, *host) : Status();
    TRY(call.check_not_cancelled());
    if (!stored) call.log(Level::warning, text("{}: the installer: {}", name, stored.error()));
    // The others would wait for the same store.
    if (failed_with(stored, Code::unavailable)) break;
  }
  return {};
}

}  // namespace rehome::builds
