#include "plugins/roles/rollback/release.h"

#include "plugins/lib/files/rollback_reserve.h"
#include "plugins/lib/role/stopping.h"
#include "plugins/lib/transfer/receiver.h"
#include "plugins/lib/transfer/sealed_data.h"
#include "plugins/roles/rollback/cleaning.h"
#include "plugins/roles/rollback/returning.h"
#include "sdk/cpp/hooks/observers.h"
#include "sdk/cpp/hooks/registry.h"
#include "sdk/cpp/types/fleet.h"
#include "sdk/internal/box/box_key.h"
#include "sdk/internal/store/fleet_entries.h"
#include "sdk/internal/store/keys.h"
#include "sdk/internal/store/lease.h"
#include "sdk/internal/store/objects.h"
#include "sdk/internal/store/seals.h"

namespace rehome::rollback {
namespace {

class Release {
 public:
  Release(Call& call, const Key& key, const RoleRequest& request, Journal<Entries>& journal)
      : call_(call),
        key_(key),
        request_(request),
        record_(request.record),
        move_(record_.move.value()),
        instance_(request.instance),
        journal_(journal),
        handback_(call, key, record_),
        is_wanted_(!move_.is_lost(call.box().name) && !move_.rollback->recovered) {}

  Result<RoleAnswer> play() {
    if (!journal_->stopped) halve_rollback_reserve(call_.box(), instance_);
    if (!journal_.exists()) {
      // The journal is parked last, and the row goes before it.
      if (move_.rollback->recovered && !TRY(has_row())) return answer(Phase::cleaned);
      TRY(begin());
    }
    if (journal_->phase == Phase::releasing) return let_go();
    if (journal_->phase == Phase::cleaning || journal_->phase == Phase::cleaned) return clean_up();
    if (move_.rollback->recovered) return clean_once_source_serves();
    if (!is_wanted_ || journal_->phase == Phase::returned) return answer(journal_->phase);
    const std::optional<StopReport> stopped = TRY(handback_.stop_report());
    if (!stopped) return enter(Phase::releasing);
    if (stopped->clean) return answer(Phase::released);
    if (journal_->phase == Phase::released) return enter(Phase::returning);
    if (move_.rollback->serves_sealed || TRY(handback_.return_seal())) return enter(Phase::returned);
    const Status sent = send_return(call_, key_, request_, TRY(sealed()), *stopped);
    return sent ? enter(Phase::returned) : cannot_return(sent.error());
  }

 private:
  RoleAnswer answer(Phase phase) const {
    return {Findings{.phase = phase,
                     .items = journal_->made.value_or(Footprint()).items,
                     .held = true,
                     .paused_at = journal_->paused_at}};
  }

  Result<RoleAnswer> enter(Phase phase) {
    journal_->phase = phase;
    TRY(journal_.save(name_of(phase)));
    RoleAnswer result = answer(phase);
    result.again = true;
    return result;
  }

  // The app's stop is proven. If it took no client's write, the source need not wait for its changes.
  Result<RoleAnswer> cannot_return(Error error) {
    error = stuck_if_disk_is_full(std::move(error), call_.box(), instance_);
    // With no write at stake, trouble with a disk or a data store is not waited out either.
    const bool gives_up = journal_->unreached && error.code == Code::unavailable;
    if (error.outcome != Outcome::fail && !gives_up) return Failure(error);
    if (journal_->unreached)
      return return_nothing(text("no client had reached the target, and {}", error.reason));
    return held_up_by(call_, record_.host, offering_sealed_copy(error, record_), journal_->phase,
                      error.code == Code::not_found ? "db" : return_item);
  }

  Result<RoleAnswer> return_nothing(const std::string& why) {
    TRY(handback_.publish_no_return(why));
    return enter(Phase::returned);
  }

  // Until its app is healthy, the source may still go back to the sealed copy. It then needs the staged
  // objects, and this box has the only copy of the changes.
  Result<RoleAnswer> clean_once_source_serves() {
    const std::optional<Report> source = TRY(get_object<Report>(
        call_, keys::report(record_.host, move_.id.str(), name_of(Part::source), move_.source)));
    if (!source || source->findings.phase != Phase::recovered) return answer(journal_->phase);
    if (source->findings.serves_sealed) journal_->reported_at.reset();
    return enter(Phase::cleaning);
  }

  Result<Seal> sealed() const { return read_seal(call_, key_, record_); }

  Result<bool> has_row() const {
    const std::optional<Row> row = TRY(call_.call(hooks::registry_row, {record_.host})).row;
    return row && row->incarnation == record_.incarnation &&
           (row->hold.empty() || row->hold == move_.id.str());
  }

  Status begin() {
    const Journal<Footprint> made = TRY(open_footprint(call_, record_.host, move_.id.str()));
    if (made.exists()) journal_->made = *made;
    journal_->hold = move_.rollback->id.str();
    journal_->lane = move_.rollback->lane.id.str();
    journal_->paused_at = call_.now();
    return journal_.save("releasing");
  }

  // Requests are held back if that can be done, but nothing may keep the writes from going home.
  Status pause_route() const {
    const Status paused =
        call_.call_if_wired(hooks::route_pause, moment_of(record_, instance_, call_.box().name));
    // An interrupted try is no reason to stop the app under its requests.
    TRY(call_.carry_on());
    if (!paused) call_.log(Level::warning, text("{}: route.pause: {}", record_.host, paused.error()));
    return {};
  }

  // A registry that was lost has taken the timers with it, so the sealed ones stand.
  Status take_hold() {
    if (is_wanted_ && !TRY(call_.call(hooks::registry_row, {record_.host})).row) {
      journal_->row_was_lost = true;
      TRY(journal_.save("row"));
    }
    if (journal_->row_was_lost) {
      TRY(call_.call(hooks::registry_ensure_row,
                     {record_.host, record_.app, record_.incarnation, {}, instance_.dir, move_.id.str()}));
      const ItemRequest restoring{record_, instance_, request_.disk, TRY(sealed())};
      for (const ItemHook* item :
           {&hooks::landing_timers, &hooks::landing_next_due, &hooks::landing_replication})
        TRY(call_.call(*item, restoring));
      journal_->row_was_lost = false;
      TRY(journal_.save("row"));
    }
    const Result<Nothing> handed =
        call_.call(hooks::registry_hand_over_hold, {record_.host, move_.id.str(), journal_->hold});
    return handed || (!is_wanted_ && handed.error().outcome == Outcome::fail) ? Status()
                                                                              : Failure(handed.error());
  }

  // Whatever else goes wrong, the app is stopped.
  Result<RoleAnswer> let_go() {
    const Status held = take_hold();
    TRY(fence(call_, instance_));
    if (!journal_->stopped && is_wanted_) TRY(pause_route());
    RoleAnswer result = answer(Phase::releasing);
    // The stop report's own proof covers the databases, once it has found them.
    const StopEvidence evidence = TRY(stop_what_survives(call_, instance_, std::vector<Path>()));
    if (!explain_stop(evidence, call_.box().name, result)) return result;
    TRY(release_rollback_reserve(call_.box(), instance_));
    if (!std::exchange(journal_->stopped, true)) {
      journal_->unreached = end_port_watch(call_, instance_);
      TRY(journal_.save("stopped"));
    }
    TRY(held);
    // The writes do not wait for this box's data store. Cleaning tries again.
    static_cast<void>(LeaseSlot(call_, call_.box(), record_.host).give_up(request_.disk));
    if (is_wanted_ && !TRY(handback_.stop_report())) {
      if (move_.rollback->serves_sealed) return return_nothing("an operator chose the sealed copy");
      if (const Status reported = report_stop(); !reported) return cannot_return(reported.error());
      journal_->reported_at = Time::now();
    }
    return enter(Phase::released);
  }

  // Only the landing's journal can show that the app never ran.
  Status report_stop() const {
    if (journal_->made && !journal_->made->opening)
      return handback_.publish(StopReport{record_.incarnation, move_.rollback->id});
    StopReport report = TRY(take_stock(call_, key_, request_, TRY(sealed())));
    report.unreached = journal_->unreached;
    TRY(require_stop(TRY(stop_evidence(call_, instance_, database_paths({.databases = report.databases})))));
    return handback_.publish(report);
  }

  // The sealer removes them too, so a seal that can no longer be read stops nothing.
  Status list_staged() {
    const Result<Seal> seal = sealed();
    if (failed_with(seal, Code::corrupt)) return {};
    journal_->store = TRY(trusted_url(key_, TRY(seal).lane.store));
    for (const Segment& segment : seal->objects()) journal_->staged.push_back(segment.key);
    return journal_.save("listed");
  }

  Result<RoleAnswer> clean_up() {
    if (journal_->phase == Phase::cleaning && !journal_->parked && journal_->staged.empty())
      TRY(list_staged());
    TRY(Receiver::drop(call_, record_.host, move_.lane.id.str(), hooks::landing));
    TRY(clean(call_, request_, move_.id.str(), journal_));
    return answer(Phase::cleaned);
  }

  Call& call_;
  const Key& key_;
  const RoleRequest& request_;
  const Record& record_;
  const Move& move_;
  const Instance& instance_;
  Journal<Entries>& journal_;
  Handback handback_;
  bool is_wanted_;  // The source waits to hear of this box's writes.
};

}  // namespace

Result<RoleAnswer> release(Call& call, const RoleRequest& request, Journal<Entries>& journal) {
  const Key key = TRY(load_box_key(call.box()));
  return Release(call, key, request, journal).play();
}

}  // namespace rehome::rollback
