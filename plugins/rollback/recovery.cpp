#include "plugins/rollback/recovery.h"

#include <algorithm>

#include "plugins/common/box_key.h"
#include "plugins/common/parked_note.h"
#include "plugins/common/sealed_data.h"
#include "plugins/common/sidecar_content.h"
#include "plugins/common/source_notes.h"
#include "plugins/common/starting.h"
#include "plugins/common/stopping.h"
#include "plugins/rollback/handback.h"
#include "sdk/model/hooks/builds.h"
#include "sdk/model/hooks/registry.h"
#include "sdk/model/instance_dir.h"
#include "sdk/model/lease.h"

namespace rehome::rollback {
namespace {

std::string schema_warning(const Round& left, const Round& returned) {
  std::vector<Path> changed;
  for (const Database& before : left.databases) {
    for (const Database& now : returned.databases) {
      if (now.path == before.path && now.schema != before.schema) changed.push_back(now.path);
    }
  }
  if (changed.empty()) return "";
  return text("the schema of {} changed on the target; check that the build on the source can use it",
              join(changed));
}

// With no database beside them, sidecars are no copy of anything, and a landing parks them.
Result<bool> holds_more_than_sidecars(const Path& dir) {
  const auto is_sidecar = [](const std::string& name) {
    return std::ranges::any_of(sidecar_suffixes, [&](std::string_view end) { return name.ends_with(end); });
  };
  return !std::ranges::all_of(TRY(entries_of(dir)), is_sidecar);
}

class Recovery {
 public:
  Recovery(Call& call, const RoleRequest& request, Journal<Entries>& journal)
      : call_(call),
        request_(request),
        record_(request.record),
        move_(record_.move.value()),
        instance_(request.instance),
        moment_(moment_of(record_, instance_, call.box().name)),
        journal_(journal) {}

  // The agent starts the app between two calls, so that requests resume on an app that is there.
  Result<RoleAnswer> play() {
    if (journal_->phase == Phase::recovered) return serve();
    if (!journal_.exists()) {
      journal_->phase = Phase::recovering;
      TRY(journal_.save("recovering"));
    }
    RoleAnswer answer{Findings{Phase::recovering}};
    if (!journal_->landed) {
      TRY(call_.call(hooks::registry_ensure_row,
                     {record_.host, record_.app, record_.incarnation, {}, instance_.dir, move_.id.str()}));
      TRY(fence(call_, instance_));
      const std::vector<Path> databases = TRY(source_notes(call_, record_)).databases;
      if (!explain_stop(TRY(stop_what_survives(call_, instance_, databases)), call_.box().name, answer))
        return answer;
      const Result<bool> has_data = take_data_back();
      if (unlanded_) return held_up_by(call_, record_.host, has_data.error(), Phase::recovering, *unlanded_);
      if (!TRY(has_data)) return answer;
      journal_->landed = true;
      TRY(journal_.save("landed"));
    }
    // If this box is declared lost from here on, the move ends, and the marker is what lets it serve again.
    TRY(write_marker(call_, record_, instance_));
    // Before the app can take a write here, the record must say that the target's copy is out of date.
    if (!move_.rollback->recovered) {
      answer.proposal = {Step::recovered, std::nullopt, journal_->warning};
      return answer;
    }
    TRY(LeaseSlot(call_, call_.box(), record_.host).lift_tombstone(move_.id));
    TRY(let_run(call_, instance_, move_.id.str()));
    journal_->phase = Phase::recovered;
    TRY(journal_.save("recovered"));
    answer.released = answer.again = true;
    return answer;
  }

 private:
  Parking replaced() const {
    return {call_, Disk(call_.box().data_dir), instance_, text("{}-replaced", move_.id)};
  }

  RoleAnswer serve() const {
    RoleAnswer answer{.findings = Findings{Phase::recovered}, .released = true};
    if (request_.stored_report && request_.stored_report->findings.phase == Phase::recovered) return answer;
    if (const Status routed = route_here(call_, moment_); !routed) {
      call_.log(Level::warning, text("{}: {}", record_.host, routed.error()));
      answer.findings = {Phase::recovering, routed.error().reason};
    }
    // This walks the replaced copy, so it waits until the app serves.
    if (const std::optional<Time> compared_at =
            sealer_notes(call_, record_).value_or(SealerNotes()).compared_at;
        compared_at && !journal_->seed.empty())
      vouch_for_parked(call_, replaced(), instance_, compared_at);
    return answer;
  }

  Result<bool> has_own_copy() const {
    return journal_->seed.empty() && TRY(is_present(instance_.marker_file)) &&
           TRY(is_in_place(instance_.dir)) && TRY(holds_more_than_sidecars(instance_.dir));
  }

  Result<std::optional<std::string>> compare_own_copy(const Seal& sealed) {
    const std::string before = journal_->checked;
    std::optional<std::string> difference = TRY(
        difference_from(call_, sealed, instance_.dir, audit_cache(call_.box(), move_), journal_->checked));
    if (journal_->checked != before) TRY(journal_.save("checked"));
    return difference;
  }

  // False while the target may still have writes to return.
  Result<bool> take_data_back() {
    const Key key = TRY(load_box_key(call_.box()));
    const Seal sealed = TRY(read_seal(call_, key, record_));
    // The long read is done while the target is still at work.
    const bool has_own = TRY(has_own_copy());
    std::optional<std::string> difference;
    if (has_own) difference = TRY(compare_own_copy(sealed));

    std::optional<Seal> returned;
    if (!move_.is_lost(move_.target)) {
      const Handback handback(call_, key, record_);
      returned = TRY(handback.return_seal());
      if (!returned && !TRY(handback.stop_report()).value_or(StopReport{.clean = false}).clean) return false;
    }
    if (difference) {
      return failure(Code::conflict, "the copy on box {}, in {}, is not what was sealed: {}",
                     call_.box().name, instance_.dir, *difference);
    }
    if (returned) TRY(take_build_back(*returned));
    ItemRequest landing{record_, instance_, request_.disk, returned.value_or(sealed)};
    if (returned) landing.base = sealed;
    if (!has_own || !have_same_data(sealed.rounds.back(), landing.seal->rounds.back()))
      TRY(land_directory(landing, has_own));
    TRY(land({&hooks::landing_timers, &hooks::landing_next_due, &hooks::landing_replication}, landing));
    note_warnings(sealed, *landing.seal);
    return true;
  }

  // The returned data may have been migrated, so only the build that the target last ran may open it.
  Status take_build_back(const Seal& returned) {
    if (instance_.app.builds && returned.build_state) {
      TRY(call_.call(hooks::builds_adopt,
                     {record_, instance_, {returned.build_state, returned.published_build}}));
      return {};
    }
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

  void note_warnings(const Seal& sealed, const Seal& landed) {
    std::vector<std::string> warnings{move_.warning,
                                      schema_warning(sealed.rounds.back(), landed.rounds.back())};
    if (!journal_->seed.empty() && !sealed.selection.exclude.empty())
      warnings.push_back(text("what `exclude` lists is now in the parked copy, {}", journal_->seed));
    std::erase(warnings, "");
    journal_->warning = join(warnings, "; ");
    if (!warnings.empty()) call_.log(Level::warning, text("{}: {}", record_.host, journal_->warning));
  }

  Status land_directory(ItemRequest& landing, bool has_own) {
    const Parking parking = replaced();
    if (has_own) {
      journal_->seed = parking.place_of(instance_.dir);
      TRY(journal_.save("replacing"));
    }
    if (!journal_->seed.empty()) {
      const bool has_landed = TRY(is_landed(*TRY(open_footprint(call_, record_.host, move_.id.str()))));
      TRY(parking.finish());
      if (!has_landed && !TRY(is_present(journal_->seed))) TRY(parking.park(instance_.dir));
      TRY(parking.park(instance_.marker_file));
    }
    // Once the move was open, this box may have parked its copy, and the target removed the staged files.
    const Parking at_open(call_, Disk(call_.box().data_dir), instance_, text("{}-source", move_.id));
    TRY(at_open.finish());
    const Path seed = journal_->seed.empty() ? at_open.place_of(instance_.dir) : journal_->seed;
    if (TRY(is_present(seed))) landing.seed = seed;
    TRY(land(
        {&hooks::landing_warm_cache, &hooks::landing_key_adoption, &hooks::landing_db, &hooks::landing_files},
        landing));
    return call_.call_if_wired(hooks::before_start, moment_);
  }

  Status land(std::initializer_list<const ItemHook*> items, const ItemRequest& landing) {
    for (const ItemHook* item : items) {
      const Result<ItemAnswer> landed = call_.call(*item, landing);
      if (!landed && landed.error().outcome == Outcome::fail) unlanded_ = split(item->name, '.').back();
      TRY(landed);
    }
    return {};
  }

  Call& call_;
  const RoleRequest& request_;
  const Record& record_;
  const Move& move_;
  const Instance& instance_;
  MoveMoment moment_;
  Journal<Entries>& journal_;
  std::optional<std::string> unlanded_;  // The item that failed.
};

}  // namespace

Result<RoleAnswer> recover(Call& call, const RoleRequest& request, Journal<Entries>& journal) {
  return Recovery(call, request, journal).play();
}

}  // namespace rehome::rollback
