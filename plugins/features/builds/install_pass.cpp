// The installer's pass over this box's instances: refresh their build states, install their builds, and prune
// the cache.
#include <algorithm>

#include "plugins/features/builds/build_state.h"
#include "plugins/features/builds/handlers.h"
#include "plugins/features/builds/installer.h"
#include "sdk/cpp/hooks/registry.h"
#include "sdk/internal/box/disk.h"
#include "sdk/internal/crypto/key.h"
#include "sdk/internal/store/lease.h"

namespace rehome::builds {
namespace {

// Once a move has started, its source keeps the build that it had, so that a promotion cannot slip in
// unnoticed. A target installs only after its landing items are done.
bool may_install_for(const Record& record, const Row& row) {
  if (row.incarnation != record.incarnation) return false;
  const State state = record.state();
  return state == State::probing ||
         (row.hold.empty() && (state == State::none || properties(state).is_committed()));
}

class InstallPass {
 public:
  InstallPass(Call& call, const Key& key) : call_(call), key_(key), state_(call.state<PluginState>()) {}

  Status run(const InstallRequest& request) {
    const Lock lock(state_.pass_mutex);
    for (Row& row : TRY(call_.call(hooks::registry_rows, {})).rows) rows_[row.host] = std::move(row);
    std::vector<const PlacedInstance*> due;
    for (const PlacedInstance& each : request.instances) {
      const auto row = rows_.find(each.record.host);
      if (row != rows_.end() && may_install_for(each.record, row->second)) due.push_back(&each);
    }
    if (request.full && !due.empty()) refresh_changed(due);
    for (const PlacedInstance* each : due) {
      TRY(call_.check_not_cancelled());
      if (!request.full) log_failure(each->record, refresh(each->record, std::nullopt));
      log_failure(each->record, install_one(*each));
    }
    return request.full ? prune() : Status();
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
    if (copy && !copy->unread && copy->stamp == stamp && copy->stamp.empty() == copy->version.empty())
      return {};
    ++reads_;
    return local.refresh(stamp);
  }

  // Refreshes the states that have changed, within the time budget. At least one is read in each pass, so
  // that every state has its turn however small the budget is.
  void refresh_changed(std::vector<const PlacedInstance*> due) REQUIRES(state_.pass_mutex) {
    const Deadline budget(state_.refresh_budget);
    const Result<Listing> listing =
        call_.call(hooks::store_list, {lease_store(call_.box()), states_prefix_of(call_.box().name)});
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
      log_failure(each->record, refresh(each->record, stamps[each->record.host.str()]));
      state_.refreshed_to = each->record.host;
    }
  }

  Result<Channel> channel_for(const Installer& installer, const App& app) {
    if (!channels_.contains(app.name)) channels_.emplace(app.name, installer.read_channel());
    return channels_.at(app.name);
  }

  Status install_one(const PlacedInstance& placed) {
    const Record& record = placed.record;
    const Installer installer(call_, key_, state_.cache, placed);
    const auto channel = [&] { return channel_for(installer, placed.instance.app); };
    const std::optional<BuildCopy> seen = TRY(call_.call(hooks::registry_build_copy, {record.host})).copy;
    if (!seen || seen->unread) return {};
    // Download before taking the lock, so that a download never holds up a restart.
    const Decision last = TRY(read_decision(call_.box(), record)).value_or(Decision());
    TRY(installer.decide(with_request_outcome(seen->state, last.request), last.build, channel));

    LocalBuildState local = TRY(LocalBuildState::open(call_, key_, record));
    const BuildCopy copy = local.copy().value_or(*seen);
    const Decision decision = TRY(installer.install(copy.state, channel));
    BuildState state = with_request_outcome(copy.state, decision.request);
    // The operator's commands wait until the store has this generation's state, so write it even if it is
    // unchanged.
    if (state != copy.state || copy.is_staged || state.generation < record.generation)
      state = TRY(local.change(
          [&](BuildState present) { return with_request_outcome(std::move(present), decision.request); }));
    const std::optional<Build> requested = is_pending(state.request) ? state.request->build : std::nullopt;
    for (const std::optional<Build>& build :
         {state.executed, state.arrived_with, requested, decision.build}) {
      if (build) needed_[record.app].insert(build->version);
    }
    if (!copy.unread) settled_.insert(record.host);
    return {};
  }

  // Prunes an app's builds only if none of its instances here is held, and this pass has read the state of
  // each.
  Status prune() {
    if (!may_prune_) return {};
    for (const std::string& name : TRY(list_directory(Disk(call_.box().data_dir).builds_of({})))) {
      const Result<AppName> app = AppName::parse(name);
      const auto is_in_doubt = [&](const auto& each) {
        const Row& row = each.second;
        return row.app == *app && (!row.hold.empty() || !settled_.contains(row.host));
      };
      if (app && std::ranges::none_of(rows_, is_in_doubt))
        TRY(state_.cache.prune(call_.box(), *app, needed_[*app]));
    }
    return {};
  }

  Call& call_;
  const Key& key_;
  PluginState& state_;
  std::map<HostName, Row> rows_;
  std::map<AppName, Result<Channel>> channels_;
  std::map<AppName, std::set<VersionName>> needed_;
  std::set<HostName> settled_;
  int reads_ = 0;
  bool may_prune_ = true;
};

}  // namespace

Status install(Call& call, const InstallRequest& request) {
  const Key key = TRY(load_box_key(call.box()));
  return InstallPass(call, key).run(request);
}

}  // namespace rehome::builds
