// builds.upgrade. Upgrade::run() has the steps in order.
//
// The new build first runs on a port that no client knows, while the router holds requests. Until it is
// started on its real port, its data can be exchanged for the undo point, a copy from just after the stop.
// From then on that needs proof that it never listened. A build that listens elsewhere too is never undone.
#include <thread>

#include "plugins/features/builds/build_state.h"
#include "plugins/features/builds/handlers.h"
#include "plugins/features/builds/installer.h"
#include "plugins/features/builds/trial_port.h"
#include "plugins/lib/files/disk_reserve.h"
#include "plugins/lib/files/tree_walk.h"
#include "plugins/lib/role/parked_note.h"
#include "plugins/lib/role/starting.h"
#include "sdk/cpp/hooks/data.h"
#include "sdk/cpp/hooks/registry.h"
#include "sdk/internal/box/instance_dir.h"
#include "sdk/internal/box/parking.h"
#include "sdk/internal/box/port_offer.h"
#include "sdk/internal/box/start_check.h"
#include "sdk/internal/box/stop_proof.h"

namespace rehome::builds {
namespace {

// Clients wait for this part of the soak, so it stays well below the time for which a router holds them.
constexpr Duration longest_held_soak = 10s;
// A box that has been away does not begin an upgrade that nobody is watching any more.
constexpr Duration request_lifetime = 10min;
constexpr Duration check_interval = 100ms;

// What an upgrade may have done so far, and so what remains to be done after a crash:
//   stopping   the data is untouched
//   trying     the new build may have changed the data, and no client has reached it
//   restoring  that data is parked, and the undo point takes its place
//   serving    clients may have reached the new build
//   ended      only the undo point and the hold may be left
REHOME_ENUM(UpgradePhase, stopping, trying, restoring, serving, ended)

// One file for each instance, which stays until the next upgrade.
struct UpgradeJournal {
  static constexpr int64_t format = 1;
  Record record;  // Its `restart` gets the outcome.
  Build from;
  Build to;
  Path undo_point;
  UpgradePhase phase = UpgradePhase::stopping;
  bool needs_person = false;
  int64_t trial_port = 0;
  REHOME_FIELDS(record, from, to, undo_point, phase, needs_person, trial_port)
};

Path journal_file(const BoxInfo& box, const HostName& host) {
  return Disk(box.data_dir).live_link(host).replace_filename("upgrade.json");
}

// Parking the directory would take such a volume along, and the app would go on without it.
Status require_no_mount_below(const Path& dir) {
  return walk_tree(dir, [&](const Path& path, std::filesystem::file_type type) -> Result<Descend> {
    if (type == std::filesystem::file_type::symlink || !is_mount_point(dir / path)) return Descend::yes;
    return failure(Code::forbidden, "its data could not be put back, as {} is a mount point", dir / path);
  });
}

class Upgrade {
 public:
  Upgrade(Call& call, const Key& key, const Instance& instance, UpgradeJournal journal)
      : call_(call), key_(key), instance_(instance), journal_(std::move(journal)) {}

  Result<UpgradeResult> run() {
    const Result<bool> is_needed = prepare();
    if (!is_needed) return end_unchanged(RestartOutcome::failed, is_needed.error().reason);
    if (!*is_needed)
      return end_unchanged(RestartOutcome::done, text("it runs {} already", journal_.to.version));
    if (const Status held = hold(); !held) return settle(held.error().reason);
    const Stopwatch pause;
    if (const Status stopped = stop_and_copy(); !stopped) return settle(stopped.error().reason);
    if (const Status tried = try_unseen(); !tried) return settle(tried.error().reason);
    if (const Status started = start_for_clients(); !started) return settle(started.error().reason);
    restart().pause_ms = pause.elapsed().count();
    const Status soaked = soak(with_new_build(instance_.port), instance_.app.health.soak);
    return settle(soaked ? "" : soaked.error().reason);
  }

  // Ends an upgrade that an earlier call has left. Nobody has watched a build that is still on trial.
  Result<UpgradeResult> resume() {
    if (journal_.phase == UpgradePhase::trying) {
      const StopEvidence evidence = TRY(stop_evidence(call_, instance_, std::vector<Path>()));
      if (TRY(listens_elsewhere(evidence.survivors, journal_.trial_port))) {
        TRY(enter(UpgradePhase::serving));
        // The agent starts it again, on its real port.
        TRY(call_.call(hooks::runtime_stop, {instance_}));
      }
    }
    return settle(journal_.phase == UpgradePhase::ended ? "" : "the upgrade was interrupted");
  }

  // Takes the upgrade from any phase to its end. `failure` is empty if the new build has passed.
  Result<UpgradeResult> settle(const std::string& failure) {
    if (restart().reason.empty() && !failure.empty()) {
      restart().reason = failure;
      // This only keeps the cause for a later call, so a full disk may prevent it.
      static_cast<void>(save_document(journal_file(call_.box(), instance_.host), journal_));
    }
    if (journal_.phase == UpgradePhase::trying) TRY(fence_and_stop(call_, instance_));
    if (journal_.phase != UpgradePhase::ended) TRY(release_rollback_reserve(call_.box(), instance_));
    if (journal_.phase == UpgradePhase::stopping) TRY(end(RestartOutcome::failed, "nothing was changed"));
    if (journal_.phase == UpgradePhase::serving) TRY(keep_new_build());
    if (journal_.phase == UpgradePhase::trying) TRY(park_tried_data());
    if (journal_.phase == UpgradePhase::restoring) TRY(restore());
    const std::optional<Row> row = TRY(call_.call(hooks::registry_row, {instance_.host})).row;
    const bool is_held = row && row->hold == restart().id;
    if (is_held) TRY(clear_undo_point());
    if (is_held) TRY(unfence_and_release(call_, instance_, restart().id));
    return UpgradeResult{restart(), journal_.needs_person, !has_resumed_};
  }

 private:
  Restart& restart() { return journal_.record.restart.value(); }
  MoveMoment moment() const { return moment_of_restart(journal_.record, instance_); }
  Parking parking(std::string_view what) {
    return {call_, Disk(call_.box().data_dir), instance_, text("{}-{}-upgrade", restart().id, what)};
  }

  Instance with_new_build(int64_t port) const {
    Instance changed = instance_;
    changed.build = BuildCache::path_of(call_.box(), instance_.app.name, journal_.to);
    changed.port = port;
    return changed;
  }

  Status enter(UpgradePhase phase) {
    journal_.phase = phase;
    TRY(save_document(journal_file(call_.box(), instance_.host), journal_));
    return call_.fault_point(text("upgrade.{}", phase));
  }

  Status end(RestartOutcome outcome, const std::string& consequence) {
    restart().outcome = outcome;
    if (!consequence.empty()) restart().reason += (restart().reason.empty() ? "" : "; ") + consequence;
    return enter(UpgradePhase::ended);
  }

  UpgradeResult end_unchanged(RestartOutcome outcome, std::string reason) {
    restart().outcome = outcome;
    restart().reason = std::move(reason);
    return {restart()};
  }

  Result<Build> wanted_build(const Channel& channel) {
    if (restart().version != channels_build) {
      const VersionName version = TRY(VersionName::parse(restart().version));
      return TRY(Catalogue(call_, key_).manifest(instance_.app.name, version)).build;
    }
    if (channel.build) return *channel.build;
    return failure(Code::not_found, "no build is promoted to channel {}; name one with --to",
                   instance_.app.builds->channel);
  }

  // Chooses the two builds, and fetches them. Returns false if they are the same.
  Result<bool> stage_builds() {
    const PlacedInstance placed{journal_.record, instance_};
    BuildCache& cache = call_.state<PluginState>().cache;
    const Installer installer(call_, key_, cache, placed);
    const Channel channel = TRY(installer.read_channel());
    journal_.to = TRY(wanted_build(channel));
    restart().version = journal_.to.version.str();
    BuildState state;
    {
      LocalBuildState local = TRY(LocalBuildState::open(call_, key_, journal_.record));
      TRY(local.refresh());
      state = local.copy().value().state;
      // This notes the channel in the decision file, for `make_current`.
      TRY(installer.install(state, [&] { return Result<Channel>(channel); }));
    }
    if (!state.executed || state.arrived_with)
      return failure(Code::invalid, "it has not run on this box yet, so there is no build to go back to");
    journal_.from = *state.executed;
    if (journal_.from == journal_.to) return false;
    if (state.pin) {
      return failure(Code::invalid, "it is pinned to {}; see `rehome build unpin {}`", state.pin->version,
                     instance_.host);
    }
    TRY(check_not_older(journal_.to, journal_.from, restart().allow_older, instance_.host.str()));
    for (const Build& build : {journal_.from, journal_.to})
      TRY(cache.stage(call_, key_, instance_.app, build));
    return true;
  }

  // Does all that can be done while the app serves. Returns false if there is nothing to upgrade.
  Result<bool> prepare() {
    if (!instance_.app.builds)
      return failure(Code::invalid, "app {} has no `builds` on box {}", instance_.app.name, call_.box().name);
    if (call_.now() - restart().requested_at > request_lifetime)
      return failure(Code::invalid, "it was asked for at {}, which is too long ago", restart().requested_at);
    if (!TRY(stage_builds())) return false;
    TRY(require_no_mount_below(instance_.dir));
    if (const std::string why = why_no_landing(instance_.dir); !why.empty())
      return failure(Code::forbidden, "its data could not be put back, as {}", why);
    journal_.undo_point = Disk(call_.box().data_dir).work_dir_for(instance_.dir) / "staging" / restart().id /
                          instance_.dir.filename();
    // The undo point has everything, also what a move would leave behind.
    Selection everything = instance_.app.selection;
    everything.exclude.clear();
    const Survey survey = TRY(call_.call(hooks::archive_survey, {instance_.dir, everything}));
    TRY(require_room(journal_.undo_point, survey.bytes, call_.box().reserve_bytes));

    StopEvidence evidence = TRY(stop_evidence(call_, instance_, survey.databases));
    has_one_entrance_ = instance_.port != 0 && !TRY(listens_elsewhere(evidence.survivors, instance_.port));
    evidence.survivors.clear();
    TRY(require_stop(evidence));
    return true;
  }

  Status hold() {
    TRY(enter(UpgradePhase::stopping));
    // The new build may fill the disk, and the upgrade must still be able to end.
    make_rollback_reserve(call_.box(), instance_);
    TRY(call_.call(hooks::registry_hold, {instance_.host, restart().id}));
    return call_.call_if_wired(hooks::route_pause, moment());
  }

  Status stop_and_copy() {
    offer_port(call_, moment(), false);
    TRY(fence_and_stop(call_, instance_));
    offer_port(call_, moment(), true);
    // A WAL follower would keep the old files open.
    TRY(call_.call_if_wired(hooks::replica_unfollow, {instance_.host}));
    TRY(call_.call(hooks::archive_copy, {instance_.dir, journal_.undo_point}));
    TRY(enter(UpgradePhase::trying));
    TRY(call_.call(hooks::runtime_fence, {instance_, false}));
    return {};
  }

  Status soak(const Instance& running, Duration duration) {
    for (const Deadline end(duration); !end.passed();) {
      std::this_thread::sleep_for(std::min(check_interval, end.left()));
      TRY(call_.call(hooks::runtime_probe, {.instance = running, .health_only = true}));
    }
    return {};
  }

  // Runs the new build on a port that no client knows. Without a router, clients are refused meanwhile, so it
  // then only has to become healthy. If it turns out to listen elsewhere too, the trial is ended at once.
  Status try_unseen() {
    if (!has_one_entrance_ || !takes_its_port(instance_.app)) return {};
    journal_.trial_port = TRY(unused_port());
    TRY(enter(UpgradePhase::trying));
    const Instance unseen = with_new_build(journal_.trial_port);
    const auto stop = [&] { return call_.call(hooks::runtime_stop, {unseen}).map([](const Nothing&) {}); };
    const auto run = [&]() -> Status {
      Status passed = start_healthy(unseen);
      if (passed && call_.is_wired(hooks::route_pause))
        passed = soak(unseen, std::min(instance_.app.health.soak, longest_held_soak));
      const Status stopped = stop();
      return passed ? stopped : passed;
    };
    const WatchedRun tried =
        run_watched(call_, unseen, instance_.port, run, [&] { static_cast<void>(stop()); });
    if (!tried.has_listened_elsewhere) return tried.result;
    has_one_entrance_ = false;
    return enter(UpgradePhase::serving);
  }

  Status start_healthy(const Instance& running) {
    TRY(running.port == instance_.port ? start_app(call_, running)
                                       : call_.call(hooks::runtime_start, {running}));
    TRY(call_.call(hooks::runtime_probe, {running, instance_.app.health.timeout}));
    return {};
  }

  Status start_for_clients() {
    const Instance serving = with_new_build(instance_.port);
    static_cast<void>(call_.call(hooks::runtime_watch_port, {serving, true}));
    TRY(enter(UpgradePhase::serving));
    TRY(make_current(journal_.to));
    bool is_stopped = false;
    const auto run = [&] {
      Status healthy = start_healthy(serving);
      // A build that is still starting could begin to listen after the watches have ended.
      is_stopped = !healthy && fence_and_stop(call_, instance_);
      return healthy;
    };
    const WatchedRun started = run_watched(call_, serving, instance_.port, run, [] {});
    const PortUse use = call_.call(hooks::runtime_watch_port, {serving, false}).value_or(PortUse());
    if (is_stopped && use.unused && has_one_entrance_ && !started.has_listened_elsewhere)
      TRY(enter(UpgradePhase::trying));
    TRY(started.result);
    TRY(call_.call_if_wired(hooks::route_resume, moment()));
    has_resumed_ = true;
    return {};
  }

  // Records that `build` last ran, and sees to it that the next start runs it too. Returns whether updates
  // are then manual. It writes only the registry, so that no pause waits for the store. The installer's next
  // pass stores the state.
  Result<bool> make_current(const Build& build) {
    LocalBuildState local = TRY(LocalBuildState::open(call_, key_, journal_.record));
    if (!local.copy()) TRY(local.refresh());
    BuildState state = after_exec(local.copy().value().state, build);
    if (is_pending(state.request)) {
      state.request->status = RequestStatus::failed;
      state.request->reason = text("an upgrade has left it on {}", build.version);
    }
    const std::optional<Decision> decision =
        read_decision(call_.box(), journal_.record).value_or(std::nullopt);
    const std::optional<Choice> next = choose(state, decision ? decision->channel : std::nullopt, build);
    state.manual = state.manual || (next && next->build != build);
    ++state.counter;
    TRY(local.stage(state));
    return state.manual;
  }

  std::string note_on_updates(bool are_manual) const {
    return are_manual
               ? text("; it does not follow its channel until `rehome build unhold {}`", instance_.host)
               : "";
  }

  Status keep_new_build() {
    const std::string updates = note_on_updates(TRY(make_current(journal_.to)));
    journal_.needs_person = !restart().reason.empty();
    if (!journal_.needs_person)
      return end(RestartOutcome::done, text("it ran {} before{}", journal_.from.version, updates));
    return end(RestartOutcome::failed,
               text("clients may have reached {}, so that and its data stay; the data from before is in {}",
                    journal_.to.version, parking("before").place_of(journal_.undo_point)));
  }

  Status park_tried_data() {
    if (!TRY(is_present(journal_.undo_point))) {
      return failure(Code::not_found, "the upgrade cannot be undone, as its undo point {} is missing",
                     journal_.undo_point);
    }
    TRY(parking("failed").park(instance_.dir));
    return enter(UpgradePhase::restoring);
  }

  Status restore() {
    TRY(finish_arriving(instance_.dir));
    TRY(TRY(is_in_place(instance_.dir)) ? sync_place_of(instance_.dir)
                                        : put_in_place(call_, journal_.undo_point, instance_.dir));
    const std::string updates = note_on_updates(TRY(make_current(journal_.from)));
    return end(
        RestartOutcome::undone,
        text("it is back on {} with its old data, and what {} made of that is in {}{}", journal_.from.version,
             journal_.to.version, parking("failed").place_of(instance_.dir), updates));
  }

  // Parks the undo point if the new build stays, since that may yet turn out to have harmed the data.
  Status clear_undo_point() {
    const bool has_passed = restart().outcome == RestartOutcome::done;
    const Parking before = parking("before");
    if (has_passed || journal_.needs_person) TRY(before.park(journal_.undo_point));
    if (has_passed) {
      Instance whole = instance_;
      whole.app.selection.exclude.clear();
      mark_prunable(call_, before, whole, std::nullopt);
    }
    return remove_durably(journal_.undo_point.parent_path());
  }

  Call& call_;
  const Key& key_;
  const Instance& instance_;
  UpgradeJournal journal_;
  bool has_one_entrance_ = false;  // The old build could be reached only on the instance's port.
  bool has_resumed_ = false;
};

}  // namespace

Result<UpgradeResult> upgrade(Call& call, const UpgradeRequest& request) {
  const Key key = TRY(load_box_key(call.box()));
  const Instance& instance = request.instance;
  const BuildCache::Reservation reserved(call.state<PluginState>().cache, instance.app.name);
  const Path file = journal_file(call.box(), instance.host);
  std::optional<UpgradeJournal> last = TRY(load_document<UpgradeJournal>(file));
  if (last && last->record.restart &&
      (!request.record || request.record->restart.value().id == last->record.restart->id))
    return Upgrade(call, key, instance, std::move(*last)).resume();
  if (!request.record)
    return failure(Code::not_found, "an upgrade holds it, and its journal {} is missing", file);
  return Upgrade(call, key, instance, {*request.record}).run();
}

}  // namespace rehome::builds
