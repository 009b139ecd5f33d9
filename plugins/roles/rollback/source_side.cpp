// A rollback's source. It stays fenced until it has all that the target wrote, and then serves again.
#include <algorithm>
#include <span>

#include "plugins/lib/files/disk_reserve.h"
#include "plugins/lib/role/findings.h"
#include "plugins/lib/role/sleeping.h"
#include "plugins/lib/role/source_notes.h"
#include "plugins/lib/role/starting.h"
#include "plugins/lib/transfer/sealed_data.h"
#include "plugins/roles/rollback/return_objects.h"
#include "plugins/roles/rollback/rollback.h"
#include "plugins/roles/rollback/source_copy.h"
#include "sdk/cpp/hooks/builds.h"
#include "sdk/cpp/hooks/registry.h"
#include "sdk/cpp/hooks/settings.h"
#include "sdk/internal/box/start_check.h"
#include "sdk/internal/crypto/key.h"
#include "sdk/internal/store/lease.h"
#include "sdk/internal/store/seals.h"

namespace rehome::rollback {
namespace {

struct TrialResult {
  std::string failure;     // Why the app did not become healthy. Empty if it did.
  bool unreached = false;  // It failed, and it is certain that no client has reached it.
};

// One exit may be chance, but an app that cannot use its data exits every time.
constexpr int most_starts = 3;

// Finds out whether the app can use the returned data, by starting it. The record must say that the source
// has recovered. An error says nothing about the data. `is_first` means that the app has not been started on
// this data before. With `may_give_up`, an app that fails is stopped, which `unreached` requires; otherwise
// it is left as it is.
Result<TrialResult> try_app(Call& call, const RoleRequest& request, bool is_first, bool may_give_up) {
  const Record& record = request.record;
  Instance instance = request.instance;
  // As before any start, update the row for the ports that the app's config has now.
  if (!TRY(call.call(hooks::runtime_status, {instance})).running) {
    const EnsureRowRequest row{record.host, record.app, record.incarnation, instance.app.ports, instance.dir};
    instance.port = TRY(call.call(hooks::registry_ensure_row, row)).port;
  }
  const Marker marker = TRY(matching_marker(instance, record.incarnation, record.generation));
  TRY(call.call_if_wired(hooks::settings_render, {record.host, record.incarnation, instance.config_file}));
  TRY(prepare_start(call, call.box(), request.disk, instance, marker));
  if (is_first) static_cast<void>(call.call(hooks::runtime_watch_port, {instance, true}));
  TRY(call.call(hooks::runtime_fence, {instance, false}));

  Status healthy;
  const Deadline patience(instance.app.health.timeout);
  for (int start = 0; start < most_starts; ++start) {
    if (!TRY(call.call(hooks::runtime_status, {instance})).running) {
      const Result<RunState> started = start_app(call, TRY(with_program(call, record, instance)));
      if (!started && started.error().outcome != Outcome::fail) return Failure(started.error());
    }
    healthy =
        call.call_if_wired(hooks::runtime_probe, {TRY(with_health_program(call, instance)), patience.left()});
    TRY(call.check_not_cancelled());
    if (healthy || healthy.error().outcome != Outcome::fail) break;
  }
  // The stop must be proven before the watch ends, since what is left of the app could begin to listen at any
  // moment. Even an app that has exited leaves its supervisor and its children for a while.
  const bool has_ended =
      !healthy && may_give_up && require_stop(TRY(stop_what_survives(call, instance, std::vector<Path>())));
  const bool unused = end_port_watch(call, instance);
  return healthy ? TrialResult() : TrialResult{healthy.error().reason, has_ended && unused};
}

// Returns a clause that names the databases whose schema has changed, or an empty string.
std::string schema_change(const Round& left, const Round& returned) {
  std::vector<Path> changed;
  for (const Database& before : left.databases) {
    for (const Database& now : returned.databases) {
      if (now.path == before.path && now.schema != before.schema) changed.push_back(now.path);
    }
  }
  return changed.empty() ? "" : text("the schema of {} changed on the target", join(changed));
}

class SourceSide {
 public:
  SourceSide(Call& call, const RoleRequest& request, Journal<Entries>& journal)
      : call_(call),
        request_(request),
        record_(request.record),
        move_(record_.move.value()),
        instance_(request.instance),
        moment_(moment_of(record_, instance_, call.box().name)),
        cache_(audit_cache(call.box(), move_)),
        journal_(journal),
        copy_(call, instance_, move_.id.str(), journal) {}

  // The source's steps, in order. A pass returns early wherever it has to wait for the target or for the
  // record. After the last step the agent starts the app, and only the next pass resumes the route.
  Result<RoleAnswer> run_pass() {
    if (journal_->phase == Phase::recovered) return serve();
    TRY(release_rollback_reserve(call_.box(), instance_));
    if (!journal_->landed) TRY(copy_.discard_rebuild(move_.rollback->lane.id));
    if (!journal_.exists()) {
      journal_->phase = Phase::recovering;
      TRY(journal_.save("recovering"));
    }
    if (move_.rollback->serves_sealed && journal_->given_up.empty())
      TRY(give_up_return("an operator chose the sealed copy"));
    RoleAnswer answer{Findings{Phase::recovering}};
    if (!journal_->landed) {
      if (!TRY(hold_stopped(answer))) return answer;
      const Result<bool> has_data = take_data_back();
      if (failed_item_) return stuck_on(*failed_item_, has_data.error());
      if (!TRY(has_data)) return answer;
      journal_->landed = true;
      TRY(journal_.save("landed"));
    }
    // If this box is declared lost from here on, the move ends, and the marker is what lets it serve again.
    TRY(write_marker(call_, record_, instance_));
    // Before the app can take a write here, the record must say that the target's copy is out of date.
    if (!move_.rollback->recovered || (!journal_->given_up.empty() && move_.warning != journal_->warning)) {
      answer.proposal = {.step = Step::recovered, .warning = journal_->warning};
      return answer;
    }
    TRY(LeaseSlot(call_, call_.box(), record_.host).lift_tombstone(move_.id));
    if (journal_->returned && record_.wish == Wish::running && !is_asleep(call_, record_)) {
      const TrialResult trial = TRY(try_returned_data());
      if (!trial.failure.empty()) return after_failed(trial);
    }
    TRY(unfence_and_release(call_, instance_, move_.id.str()));
    journal_->phase = Phase::recovered;
    TRY(journal_.save("recovered"));
    answer.released = answer.again = true;
    return answer;
  }

 private:
  // Routes requests to the app that the agent has just started.
  RoleAnswer serve() const {
    RoleAnswer answer{.findings = Findings{Phase::recovered}, .released = true};
    answer.findings->serves_sealed = !journal_->given_up.empty();
    if (request_.stored_report && request_.stored_report->findings.phase == Phase::recovered) return answer;
    if (const Status routed = route_here(call_, moment_); !routed) {
      call_.log(Level::warning, text("{}: {}", record_.host, routed.error()));
      answer.findings = {Phase::recovering, routed.error().reason};
    }
    // This walks all that was replaced, so it is left until the app serves.
    if (const std::optional<Time> compared_at =
            sealer_notes(call_, record_).value_or(SealerNotes()).compared_at)
      copy_.mark_replaced_prunable(*compared_at);
    return answer;
  }

  // Holds the row, fences and stops the app. Returns false, with the reason in `answer`, until the stop is
  // proven.
  Result<bool> hold_stopped(RoleAnswer& answer) const {
    TRY(call_.call(hooks::registry_ensure_row,
                   {record_.host, record_.app, record_.incarnation, {}, instance_.dir, move_.id.str()}));
    TRY(fence(call_, instance_));
    const std::vector<Path> databases = TRY(source_notes(call_, record_)).databases;
    return explain_stop(TRY(stop_what_survives(call_, instance_, databases)), call_.box().name, answer);
  }

  // Makes this box's copy the one to serve: with the target's writes, or else as it was sealed. Returns false
  // while the target may still have writes to return.
  Result<bool> take_data_back() {
    const Key key = TRY(load_box_key(call_.box()));
    const Seal sealed = TRY(read_seal(call_, key, record_));
    TRY(copy_.unpark());
    if (!journal_->returned) TRY(copy_.undo());
    // The slow comparison with the seal comes first, so that it overlaps with the target's work.
    const bool has_own = TRY(copy_.is_there());
    const Status is_as_sealed =
        has_own && !journal_->returned ? copy_.compare_with(sealed, cache_) : Status();
    if (!is_as_sealed && is_as_sealed.error().outcome != Outcome::fail) TRY(is_as_sealed);

    std::optional<Seal> returned;
    if (!move_.is_lost(move_.target) && !move_.rollback->recovered &&
        !TRY(read_target_result(ReturnObjects(call_, key, record_), returned)))
      return false;
    TRY(is_as_sealed);
    if (returned) {
      const Status taken = take_return(key, sealed, *returned, has_own);
      if (taken) return true;
      if (taken.error().outcome != Outcome::fail) return Failure(taken.error());
      // A stuck move leaves the sealed copy whole, and the disk as free as it was.
      if (!journal_->returned) TRY(copy_.undo());
      failed_item_ = journal_->unreached ? std::nullopt : std::optional(return_item);
      if (failed_item_) return Failure(taken.error());
      TRY(give_up_return(text("no client had reached the target, and {}", taken.error().reason)));
    }
    TRY(take_sealed(key, sealed, has_own));
    return true;
  }

  // Returns false until the target has proven its stop, and has published all that this box waits for. Sets
  // `returned` if there is a return to apply.
  Result<bool> read_target_result(const ReturnObjects& objects, std::optional<Seal>& returned) {
    if (journal_->given_up.empty()) returned = TRY(objects.return_seal());
    if (!returned) {
      if (const std::optional<StopReport> refusal = TRY(objects.no_return())) {
        if (journal_->given_up.empty()) TRY(give_up_return(refusal->why_no_return));
        return true;
      }
    }
    const std::optional<StopReport> stopped = TRY(objects.stop_report());
    journal_->unreached = stopped && stopped->unreached;
    return returned || (stopped && (stopped->clean || !journal_->given_up.empty()));
  }

  Status take_return(const Key& key, const Seal& sealed, const Seal& returned, bool has_own) {
    const std::string migration = schema_change(sealed.rounds.back(), returned.rounds.back());
    // If no client reached the target, no write is at stake, so prefer the sealed copy to a changed schema. A
    // program may start on a schema that it does not know, and fail only at a request.
    if (journal_->unreached && !migration.empty()) return Failure(Error{.reason = migration});
    // For the same reason, do not fill this disk with what may have filled the target's.
    const int64_t growth = returned.rounds.back().bytes - sealed.rounds.back().bytes;
    if (journal_->unreached && !journal_->returned && growth > TRY(writable_bytes(instance_.dir)) / 2)
      return failure(Code::unavailable, "the disk of {} has no room for the returned changes", instance_.dir);
    const bool has_changes = !have_same_data(sealed.rounds.back(), returned.rounds.back());
    // A sleeping instance is not woken to try the changes, so it takes only those that a client may have
    // made.
    if (journal_->unreached && has_changes && !journal_->returned && is_asleep(call_, record_))
      return Failure(
          Error{.reason = "the instance sleeps, so the app is not tried on what it changed there"});
    TRY(check_build(returned));
    // Only a start shows whether the app can use another schema, while the sealed copy can still be chosen.
    if (!migration.empty()) TRY(forget_sleep(call_, record_.host));
    ItemRequest landing{record_, instance_, request_.disk, returned};
    landing.base = sealed;
    if (!has_own) {
      TRY(land_directory(landing));
    } else if (has_changes && !journal_->returned) {
      journal_->findings = TRY(copy_.patch(key, sealed, returned, cache_));
    }
    if (has_changes && !std::exchange(journal_->returned, true)) TRY(journal_.save("returned"));
    // The returned data may have been migrated, so only the build that the target last ran may open it.
    if (instance_.app.builds && returned.build_state)
      TRY(call_.call(hooks::builds_adopt,
                     {record_, instance_, {returned.build_state, returned.published_build}}));
    if (has_changes || !has_own) TRY(call_.call_if_wired(hooks::before_start, moment_));
    TRY(land(schedule_items(), landing));
    set_warning(migration.empty() ? "" : migration + "; check that the build on the source can use it");
    return {};
  }

  // Goes back to the data as it was sealed.
  Status take_sealed(const Key& key, const Seal& sealed, bool has_own) {
    ItemRequest landing{record_, instance_, request_.disk, sealed};
    if (journal_->returned && journal_->given_up.empty()) TRY(give_up_return("the target was declared lost"));
    if (!has_own) {
      TRY(land_directory(landing));
      TRY(call_.call_if_wired(hooks::before_start, moment_));
      journal_->returned = false;
    } else if (journal_->returned) {
      TRY(copy_.restore(key, sealed, cache_));
    }
    // Once the app has run here, its timers may have fired.
    if (!move_.rollback->recovered) TRY(land(schedule_items(), landing));
    if (journal_->given_up.empty()) set_warning("");
    return {};
  }

  // Records that the source will serve the sealed copy, without the target's writes.
  Status give_up_return(const std::string& why) {
    journal_->given_up = why;
    journal_->landed = false;
    journal_->warning =
        text("box {} serves the sealed copy, and what changed on box {} is only parked there: {}",
             move_.source, move_.target, why);
    call_.log(Level::warning, text("{}: {}", record_.host, journal_->warning));
    return journal_.save("given-up");
  }

  // Fails unless this box would run the build that made the target's writes.
  Status check_build(const Seal& returned) const {
    if (instance_.app.builds && returned.build_state) return {};
    if (move_.upgrade.empty() && instance_.app.version.empty()) return {};
    const std::string here =
        instance_.app.builds ? "" : TRY(call_.call(hooks::runtime_version, {instance_})).build;
    if (here == returned.build) return {};
    return failure(
        Code::conflict,
        "the target's writes were made by '{}', and box {} would open them with '{}'; install the same "
        "build there",
        returned.build, call_.box().name, here);
  }

  void set_warning(const std::string& warning) {
    std::vector<std::string> warnings{move_.warning, warning, journal_->findings};
    std::erase(warnings, "");
    journal_->warning = join(warnings, "; ");
    if (!warnings.empty()) call_.log(Level::warning, text("{}: {}", record_.host, journal_->warning));
  }

  Result<TrialResult> try_returned_data() {
    const bool is_first = !std::exchange(journal_->tried, true);
    if (is_first) TRY(journal_.save("trying"));
    return try_app(call_, request_, is_first, journal_->unreached);
  }

  Result<RoleAnswer> after_failed(const TrialResult& trial) {
    Error refused = failure(Code::unavailable, "the app does not run on the returned data on box {}: {}",
                            call_.box().name, trial.failure)
                        .value();
    if (trial.unreached) {
      TRY(give_up_return(text("no client had reached the target, and {}", refused.reason)));
      return RoleAnswer{.findings = Findings{Phase::recovering}, .again = true};
    }
    // The cause may lie elsewhere and pass, so the agent goes on trying the app while the move is stuck.
    TRY(unfence_and_release(call_, instance_, move_.id.str()));
    if (const Status routed = route_here(call_, moment_); !routed)
      call_.log(Level::warning, text("{}: {}", record_.host, routed.error()));
    refused.reason += "; if it has come up since, give --retry, which keeps every write";
    return stuck_on(return_item, refused);
  }

  RoleAnswer stuck_on(const std::string& item, const Error& error) const {
    return blocked_answer(call_, record_.host,
                          item == return_item ? with_sealed_copy_advice(error, record_) : error,
                          Phase::recovering, item);
  }

  // Lands the directory on a source that has no copy in place. If the move was open before, the source may
  // have parked its copy and the target may have removed the staged files, so a parked copy is used as the
  // seed.
  Status land_directory(ItemRequest& landing) {
    if (std::exchange(journal_->patching, false)) TRY(journal_.save("undone"));
    const Parking at_open = source_parking(call_, instance_, move_.id.str());
    TRY(at_open.finish());
    if (const Path seed = at_open.place_of(instance_.dir); TRY(is_present(seed))) landing.seed = seed;
    return land(directory_items, landing);
  }

  // Calls landing items on this box, and stops at the first that does not pass.
  Status land(std::span<const ItemHook* const> item_hooks, const ItemRequest& landing) {
    for (const ItemHook* hook : item_hooks) {
      const Result<ItemAnswer> landed = call_.call(*hook, landing);
      if (!landed && landed.error().outcome == Outcome::fail) failed_item_ = hook->item->id;
      const std::string detail = TRY(landed).detail;
      if (hook->item == &items::db) journal_->findings = detail;
    }
    return {};
  }

  Call& call_;
  const RoleRequest& request_;
  const Record& record_;
  const Move& move_;
  const Instance& instance_;
  MoveMoment moment_;
  Path cache_;
  Journal<Entries>& journal_;
  SourceCopy copy_;
  std::optional<std::string> failed_item_;  // The item to report if `take_data_back` fails for good.
};

}  // namespace

Result<RoleAnswer> run_source_side(Call& call, const RoleRequest& request, Journal<Entries>& journal) {
  return SourceSide(call, request, journal).run_pass();
}

}  // namespace rehome::rollback
