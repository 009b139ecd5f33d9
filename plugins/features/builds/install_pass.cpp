// The installer's pass over this box's instances: refresh their build states, install their builds, and prune
// the cache. Sleeping instances are left out, so their cost is one read of each app's channel.
#include <algorithm>

#include "plugins/features/builds/build_state.h"
#include "plugins/features/builds/handlers.h"
#include "plugins/features/builds/installer.h"
#include "plugins/lib/role/sleeping.h"
#include "sdk/cpp/hooks/registry.h"
#include "sdk/internal/box/disk.h"
#include "sdk/internal/box/rows.h"
#include "sdk/internal/crypto/key.h"
#include "sdk/internal/store/lease.h"

namespace rehome::builds {
namespace {

// After the rows were read to find out whether an old build is still needed, that is not done again for this
// long, for each row.
constexpr Duration rest_for_a_row = 50ms;

// Once a move has started, its source keeps the build that it had, so that a promotion cannot slip in
// unnoticed. A target installs only after its landing items are done.
bool may_install_for(const Record& record, const Row& row) {
  if (row.incarnation != record.incarnation) return false;
  const State state = record.state();
  return state == State::probing ||
         (row.hold.empty() && (state == State::none || properties(state).is_committed()));
}

// Returns the builds that an instance has run, or has been told to run.
std::set<VersionName> builds_named_by(const BuildState& state) {
  const std::optional<Build> requested = is_pending(state.request) ? state.request->build : std::nullopt;
  std::set<VersionName> named;
  for (const std::optional<Build>& build : {state.executed, state.arrived_with, state.pin, requested}) {
    if (build) named.insert(build->version);
  }
  return named;
}

class InstallPass {
 public:
  InstallPass(Call& call, const Key& key) : call_(call), key_(key), state_(call.state<PluginState>()) {}

  Status run(const InstallRequest& request) {
    const Lock lock(state_.pass_mutex);
    for (const App& app : request.sleeping_apps) {
      sleeping_apps_.insert(app.name);
      prepare_for_wakes(app);
    }
    std::vector<const PlacedInstance*> due;
    for (const PlacedInstance& each : request.instances) {
      unsettled_.insert(each.record.host);
      const std::optional<Row> row = TRY(call_.call(hooks::registry_row, {each.record.host})).row;
      if (row && may_install_for(each.record, *row)) due.push_back(&each);
    }
    if (request.full && !due.empty()) refresh_changed(due);
    for (const PlacedInstance* each : due) {
      TRY(call_.check_not_cancelled());
      if (!request.full) log_failure(each->record, refresh(each->record, std::nullopt));
      if (each->instance.app.sleep) prepare_for_wakes(each->instance.app);
      log_failure(each->record, install_one(*each));
    }
    if (!request.full) return {};
    TRY(store_states_of_wakes(call_, key_));
    return prune();
  }

 private:
  void log_failure(const Record& record, const Status& done) const {
    if (!done && !failed_with(done, Code::cancelled))
      call_.log(Level::warning, text("{}: the installer: {}", record.host, done.error()));
  }

  // Refreshes the registry's copy. If a listing's `stamp` is given, a copy that already has that stamp is
  // left alone.
  Status refresh(const Record& record, const std::optional<std::string>& stamp) {
    LocalBuildState local = TRY(LocalBuildState::open(call_, key_, record));
    const std::optional<BuildCopy>& copy = local.copy();
    // An absent object has an empty stamp, and so does a copy that no listing has stamped yet. The version
    // tells them apart.
    if (!copy || copy->unread || copy->stamp != stamp || copy->stamp.empty() != copy->version.empty()) {
      ++reads_;
      TRY(local.refresh(stamp));
    }
    refreshed_.insert(record.host);
    return {};
  }

  // Refreshes the states that have changed, within the time budget. At least one is read in each pass, so
  // that every state has its turn however small the budget is.
  void refresh_changed(std::vector<const PlacedInstance*> due) REQUIRES(state_.pass_mutex) {
    const Deadline budget(state_.refresh_budget);
    // A listing would have an entry for each sleeping instance, so the others' states are then read one by
    // one.
    const bool lists = sleeping_apps_.empty();
    const Result<Listing> listing =
        !lists
            ? Listing()
            : call_.call(hooks::store_list, {lease_store(call_.box()), states_prefix_of(call_.box().name)});
    if (!listing) {
      call_.log(Level::warning, text("the build states cannot be listed: {}", listing.error()));
      may_prune_ = false;
      return;
    }
    std::map<std::string, std::string> stamps;
    for (const ListedObject& object : listing->objects) stamps[Path(object.key).stem()] = object.stamp;
    const HostName last_done = state_.refreshed_to;
    std::ranges::sort(due, {}, [&](const PlacedInstance* each) {
      return std::pair(each->record.host <= last_done, each->record.host);
    });
    for (const PlacedInstance* each : due) {
      if (!call_.check_not_cancelled() || (reads_ > 0 && budget.passed())) {
        may_prune_ = false;
        return;
      }
      log_failure(each->record, refresh(each->record, lists ? std::optional(stamps[each->record.host.str()])
                                                            : std::nullopt));
      state_.refreshed_to = each->record.host;
    }
  }

  Result<Channel> channel_for(const App& app) {
    if (!channels_.contains(app.name))
      channels_.emplace(app.name, Catalogue(call_, key_).channel(app.name, app.builds.value().channel));
    return channels_.at(app.name);
  }

  // Stages the channel's build, and lets wakes choose it from then on.
  void prepare_for_wakes(const App& app) {
    if (!app.builds || !prepared_.insert(app.name).second) return;
    const Result<Channel> channel = channel_for(app);
    const Status staged = channel.and_then([&](const Channel& read) {
      return read.build ? state_.cache.stage(call_, key_, app, *read.build) : Status();
    });
    const bool is_refused = channel && !staged && staged.error().outcome == Outcome::fail;
    const bool was_refused = state_.channels.find(app).value_or(KnownChannels::Known()).is_refused;
    if (!staged && !failed_with(staged, Code::cancelled) && !(is_refused && was_refused))
      call_.log(Level::warning, text("app {}: the installer: {}", app.name, staged.error()));
    if (staged || is_refused) {
      state_.channels.set(app, {*channel, is_refused});
      if (channel->build) needed_[app.name].insert(channel->build->version);
    } else {
      may_prune_ = false;
    }
  }

  Status install_one(const PlacedInstance& placed) {
    const Record& record = placed.record;
    const Installer installer(call_, key_, state_.cache, placed);
    const auto channel = [&] { return channel_for(placed.instance.app); };
    const std::optional<BuildCopy> seen = TRY(call_.call(hooks::registry_build_copy, {record.host})).copy;
    if (!seen || seen->unread) return {};
    // Download before taking the lock, so that a download never holds up a restart.
    const Decision last = TRY(read_decision(call_.box(), record)).value_or(Decision());
    TRY(installer.decide(with_request_outcome(seen->state, last.request), last.build, channel));

    LocalBuildState local = TRY(LocalBuildState::open(call_, key_, record));
    const BuildCopy copy = local.copy().value_or(*seen);
    // A move that left the instance asleep is over, so its next start need not be of the build that it came
    // with.
    const bool ends_arrival = !record.move && copy.state.executed && is_asleep(call_, record);
    const auto settled = [&](BuildState present) {
      if (ends_arrival) present.arrived_with.reset();
      return present;
    };
    const Decision decision =
        TRY(installer.install(settled(copy.state), channel, refreshed_.contains(record.host)));
    BuildState state = with_request_outcome(settled(copy.state), decision.request);
    // The operator's commands wait until the store has this generation's state, so write it even if it is
    // unchanged.
    if (state != copy.state || copy.is_staged || state.generation < record.generation)
      state = TRY(local.change([&](BuildState present) {
        return with_request_outcome(settled(std::move(present)), decision.request);
      }));
    needed_[record.app].merge(builds_named_by(state));
    if (decision.build) needed_[record.app].insert(decision.build->version);
    if (copy.unread) return {};
    unsettled_.erase(record.host);
    settled_.insert(record.host);
    return {};
  }

  // Adds the builds of the app's sleeping instances to `needed`. Returns false if one of its instances here
  // is held, or is awake and this pass has not read its state. `rows` counts the rows that were read.
  Result<bool> add_builds_of_sleepers(const AppName& app, std::set<VersionName>& needed, int64_t& rows) {
    Result<bool> is_certain = true;
    TRY(for_each_row(call_, [&](const Row& row) {
      ++rows;
      if (row.app != app || !is_certain.value_or(false) || (row.hold.empty() && settled_.contains(row.host)))
        return;
      if (!row.hold.empty() || !sleeping_apps_.contains(app) || unsettled_.contains(row.host)) {
        is_certain = false;
        return;
      }
      const Result<MaybeBuildCopy> found = call_.call(hooks::registry_build_copy, {row.host});
      if (!found) is_certain = Failure(found.error());
      if (found && found->copy) needed.merge(builds_named_by(found->copy->state));
    }));
    return is_certain;
  }

  // Reads the rows only if the cache has a build that no instance of this pass needs, and that was not found
  // to be needed a short while ago.
  Status prune_app(const AppName& app) REQUIRES(state_.pass_mutex) {
    std::set<VersionName> needed = needed_[app];
    std::set<VersionName> spare;
    for (const std::string& name : TRY(list_directory(Disk(call_.box().data_dir).builds_of(app)))) {
      if (const auto version = VersionName::parse(name); version && !needed.contains(*version))
        spare.insert(*version);
    }
    auto& [kept, until] = state_.kept[app];
    if (!spare.empty() && (until.passed() || !std::ranges::includes(kept, spare))) {
      int64_t rows = 0;
      std::set<VersionName> of_sleepers;
      kept = TRY(add_builds_of_sleepers(app, of_sleepers, rows)) ? of_sleepers : spare;
      until = Deadline(sleeping_apps_.empty() ? 0ms : rest_for_a_row * rows);
    }
    needed.insert(kept.begin(), kept.end());
    return state_.cache.prune(call_.box(), app, needed);
  }

  Status prune() REQUIRES(state_.pass_mutex) {
    if (!may_prune_) return {};
    for (const std::string& name : TRY(list_directory(Disk(call_.box().data_dir).builds_of({})))) {
      if (const Result<AppName> app = AppName::parse(name)) TRY(prune_app(*app));
    }
    return {};
  }

  Call& call_;
  const Key& key_;
  PluginState& state_;
  std::set<AppName> sleeping_apps_;
  std::set<AppName> prepared_;
  std::map<AppName, Result<Channel>> channels_;
  std::map<AppName, std::set<VersionName>> needed_;
  std::set<HostName> refreshed_;
  // The request's instances whose builds are in `needed_`, and its others.
  std::set<HostName> settled_;
  std::set<HostName> unsettled_;
  int reads_ = 0;
  bool may_prune_ = true;
};

}  // namespace

Status install(Call& call, const InstallRequest& request) {
  const Key key = TRY(load_box_key(call.box()));
  return InstallPass(call, key).run(request);
}

}  // namespace rehome::builds
