// A rollback's target. It stops the app, returns its writes to the source, and cleans up.
#include "plugins/lib/files/disk_reserve.h"
#include "plugins/lib/role/findings.h"
#include "plugins/lib/role/landing_journal.h"
#include "plugins/lib/role/starting.h"
#include "plugins/lib/transfer/carry.h"
#include "plugins/lib/transfer/progress.h"
#include "plugins/lib/transfer/receiver.h"
#include "plugins/lib/transfer/sealed_data.h"
#include "plugins/lib/transfer/sender.h"
#include "plugins/roles/rollback/return_objects.h"
#include "plugins/roles/rollback/rollback.h"
#include "sdk/cpp/hooks/observers.h"
#include "sdk/cpp/hooks/registry.h"
#include "sdk/cpp/types/fleet.h"
#include "sdk/internal/box/instance_dir.h"
#include "sdk/internal/box/port_offer.h"
#include "sdk/internal/crypto/key.h"
#include "sdk/internal/store/fleet_entries.h"
#include "sdk/internal/store/keys.h"
#include "sdk/internal/store/lease.h"
#include "sdk/internal/store/objects.h"
#include "sdk/internal/store/seals.h"

namespace rehome::rollback {
namespace {

// Returns whether the database is absent or empty, or a folder on its path has become a file.
Result<bool> has_vanished(Path at, const Path& database) {
  std::optional<struct stat> found;
  for (const Path& name : database) {
    if (found && !S_ISDIR(found->st_mode)) return true;
    found = TRY(inspect(at /= name));
    if (!found) return true;
  }
  return !found || found->st_size == 0;
}

// Fails if a database that was landed has vanished. The app may have deleted it on purpose, but only an
// operator can confirm that.
Status require_all_databases(const Instance& instance, const Round& installed, const Move& move) {
  const BoxName& box = move.target;
  if (!TRY(is_in_place(instance.dir)))
    return failure(Code::conflict, "the directory {} has vanished from box {}", instance.dir, box);
  if (move.difference_accepted) return {};
  for (const DatabaseFile& database : databases_in(instance.dir, database_paths(installed))) {
    if (TRY(has_vanished(instance.dir, database.path)))
      return failure(Code::not_found, "the database {} has vanished from box {}", database.file, box);
  }
  return {};
}

Result<Survey> survey_for_return(Call& call, const Instance& instance, const Seal& sealed, const Move& move,
                                 const std::vector<Database>& known) {
  TRY(require_all_databases(instance, sealed.rounds.back(), move));
  Result<Survey> survey =
      survey_stopped(call, instance.dir, sealed.selection, database_paths({.databases = known}));
  if (!survey && survey.error().outcome == Outcome::fail)
    survey.error().reason =
        text("the files on box {} cannot be returned: {}", call.box().name, survey.error().reason);
  return survey;
}

// The env file and the key go back as they came, because any change that `before_start` made to them suits
// only this box. If the stored carry cannot be read, unchanged local files serve instead.
Result<Carry> carry_as_sealed(Call& call, const Key& key, const Instance& instance, const Seal& sealed) {
  Result<Carry> carry = get_carry(call, key, sealed);
  if (carry) return carry;
  Carry here = TRY(read_env_files(instance));
  here.minted_key = TRY(read_if_present(instance.key_file));
  return hash_env_file(key, here) == sealed.env_file ? here : carry;
}

// Returns whether the round has exactly the databases and files of the stop report.
bool describes(const Round& round, const StopReport& report) {
  DatabaseFiles reported;
  for (const Database& database : report.databases) {
    reported.databases.push_back({database.path});
    reported.digests.push_back(database.digest);
  }
  return round.files == report.files && are_digests_of(round, reported);
}

// Reads all of the stopped instance, and compares it with `sealed`, which is what was landed. It fails for a
// problem that needs a person.
Result<StopReport> make_stop_report(Call& call, const Key& key, const RoleRequest& request,
                                    const Seal& sealed) {
  const Record& record = request.record;
  const Path& dir = request.instance.dir;
  const Survey survey =
      TRY(survey_for_return(call, request.instance, sealed, *record.move, sealed.rounds.back().databases));
  TRY(sync_stopped(dir));
  begin_activity(call, record.host, "looking for writes", survey.bytes);
  StopReport report{record.incarnation, record.move->rollback->id};
  const Digests read =
      TRY(call.call(hooks::replica_digest, {record.host, databases_in(dir, survey.databases)}));
  for (size_t i = 0; i < survey.databases.size(); ++i)
    report.databases.push_back({.path = survey.databases[i], .digest = read.digests.at(i)});
  report.files =
      TRY(call.call(hooks::archive_digest, {record.host, dir, sealed.selection, survey.databases})).digest;
  report.timers = hash_timers(key, TRY(call.call(hooks::registry_timers, {record.host})).timers);
  report.clean = describes(sealed.rounds.back(), report) && report.timers == sealed.timers;
  return report;
}

// Sends what has changed since `sealed`, and publishes the return seal. It fails unless the data is still as
// `stopped` says.
Status send_return(Call& call, const Key& key, const RoleRequest& request, const Seal& sealed,
                   const StopReport& stopped) {
  const Record& record = request.record;
  const Move& move = record.move.value();
  const ReturnObjects objects(call, key, record);
  Instance instance = request.instance;
  instance.app.selection = sealed.selection;
  const Survey survey = TRY(survey_for_return(call, instance, sealed, move, stopped.databases));
  Sender sender = TRY(Sender::open(call, key, record.host, move.rollback->lane, hooks::rollback));
  const auto send = [&](const std::optional<ReceivedRound>& after) -> Status {
    TRY(objects.claim_lane(request.disk));
    TRY(sender.begin(instance, survey, {.stopped = true, .after = after}));
    TRY(sender.send_databases(call));
    TRY(objects.claim_lane(request.disk));
    return sender.send_files(call);
  };
  const Status sent = send(ReceivedRound{sealed.rounds.back().id, block_hash_cache(call, move.id.str()),
                                         file_hash_cache(call, move.id.str())});
  TRY(failed_with(sent, Code::not_found) ? send(std::nullopt) : sent);

  Carry carry = TRY(carry_as_sealed(call, key, instance, sealed));
  carry.timers = TRY(call.call(hooks::registry_timers, {record.host})).timers;
  if (!describes(sender.round(), stopped) || hash_timers(key, carry.timers) != stopped.timers) {
    return failure(Code::conflict, "the data on box {}, in {}, has changed since its stop report",
                   call.box().name, instance.dir);
  }
  Seal seal = sealed;
  seal.sealer = move.target;
  seal.target = move.source;
  seal.lane = move.rollback->lane;
  if (instance.app.builds || !move.upgrade.empty())
    TRY(describe_carried_build(call, {record, instance}, seal));
  TRY(objects.claim_lane(request.disk));
  TRY(sender.send_carry(call, key, carry, seal));
  TRY(require_stop(TRY(stop_evidence(call, instance, survey.databases))));
  TRY(sender.commit(0));
  seal.rounds = sender.rounds();
  TRY(objects.claim_lane(request.disk));
  return objects.publish(seal);
}

class TargetSide {
 public:
  TargetSide(Call& call, const Key& key, const RoleRequest& request, Journal<Entries>& journal)
      : call_(call),
        key_(key),
        request_(request),
        record_(request.record),
        move_(record_.move.value()),
        instance_(request.instance),
        journal_(journal),
        objects_(call, key, record_),
        is_awaited_(!move_.is_lost(call.box().name) && !move_.rollback->recovered) {}

  // Does the work of one phase. They are releasing, released, returning and returned (these two only if there
  // are writes), cleaning and cleaned.
  Result<RoleAnswer> run_pass() {
    if (!journal_->stopped) halve_rollback_reserve(call_.box(), instance_);
    if (!journal_.exists()) {
      // Cleaning deletes the row and then parks the journal, so without either it has been done.
      if (move_.rollback->recovered && !TRY(has_row())) return answer(Phase::cleaned);
      TRY(begin());
    }
    if (journal_->phase == Phase::releasing) return stop_and_report();
    if (journal_->phase == Phase::cleaning || journal_->phase == Phase::cleaned) return clean_up();
    if (move_.rollback->recovered) return clean_once_source_serves();
    if (!is_awaited_ || journal_->phase == Phase::returned) return answer(journal_->phase);
    const std::optional<StopReport> stopped = TRY(objects_.stop_report());
    if (!stopped) return enter(Phase::releasing);
    if (stopped->clean) return answer(Phase::released);
    if (journal_->phase == Phase::released) return enter(Phase::returning);
    if (move_.rollback->serves_sealed || TRY(objects_.return_seal())) return enter(Phase::returned);
    const Status sent = send_return(call_, key_, request_, TRY(sealed()), *stopped);
    return sent ? enter(Phase::returned) : cannot_return(sent.error());
  }

 private:
  RoleAnswer answer(Phase phase) const {
    return {Findings{.phase = phase,
                     .items = journal_->made.value_or(LandingEntries()).items,
                     .held = true,
                     .paused_at = journal_->paused_at}};
  }

  // Saves the next phase, and asks for another pass to do its work.
  Result<RoleAnswer> enter(Phase phase) {
    journal_->phase = phase;
    TRY(journal_.save(name_of(phase)));
    RoleAnswer result = answer(phase);
    result.again = true;
    return result;
  }

  // Handles an error after the app's stop was proven. If no client reached the app, the source need not wait
  // for its changes. Otherwise a failure makes the move stuck.
  Result<RoleAnswer> cannot_return(Error error) {
    error = stuck_if_disk_is_full(std::move(error), call_.box(), instance_);
    // With no write at stake, this does not wait for a disk or a data store to recover either.
    const bool gives_up = journal_->unreached && error.code == Code::unavailable;
    if (error.outcome != Outcome::fail && !gives_up) return Failure(error);
    if (journal_->unreached)
      return return_nothing(text("no client had reached the target, and {}", error.reason));
    return blocked_answer(call_, record_.host, with_sealed_copy_advice(error, record_), journal_->phase,
                          error.code == Code::not_found ? items::db.id : return_item);
  }

  Result<RoleAnswer> return_nothing(const std::string& why) {
    TRY(objects_.publish_no_return(why));
    return enter(Phase::returned);
  }

  // Cleaning waits until the source's app is healthy. Until then the source may still go back to the sealed
  // copy. It would need the staged objects for that, and this box would have the only copy of the changes.
  Result<RoleAnswer> clean_once_source_serves() {
    const std::optional<Report> source = TRY(get_object<Report>(
        call_, keys::report(record_.host, move_.id.str(), name_of(Part::source), move_.source)));
    if (!source || source->findings.phase != Phase::recovered) return answer(journal_->phase);
    if (source->findings.serves_sealed) journal_->reported_at.reset();
    return enter(Phase::cleaning);
  }

  MoveMoment moment() const { return moment_of(record_, instance_, call_.box().name); }
  Result<Seal> sealed() const { return read_seal(call_, key_, record_); }

  Result<bool> has_row() const {
    const std::optional<Row> row = TRY(call_.call(hooks::registry_row, {record_.host})).row;
    return row && row->incarnation == record_.incarnation &&
           (row->hold.empty() || row->hold == move_.id.str());
  }

  Status begin() {
    const Journal<LandingEntries> made = TRY(open_landing_journal(call_, record_.host, move_.id.str()));
    if (made.exists()) journal_->made = *made;
    journal_->hold = move_.rollback->id.str();
    journal_->lane = move_.rollback->lane.id.str();
    journal_->paused_at = call_.now();
    return journal_.save("releasing");
  }

  // Holds requests back if it can. A failure is only logged, because nothing may keep the writes from
  // returning.
  Status pause_route() const {
    const Status paused = call_.call_if_wired(hooks::route_pause, moment());
    // If the call was only interrupted, try again instead of stopping the app in the middle of its requests.
    TRY(call_.check_not_cancelled());
    if (!paused) call_.log(Level::warning, text("{}: route.pause: {}", record_.host, paused.error()));
    offer_port(call_, moment(), false);
    return {};
  }

  // Transfers the row's hold from the move to the rollback. If the registry was lost, the row is first
  // recreated with the sealed timers.
  Status take_hold() {
    if (is_awaited_ && !TRY(call_.call(hooks::registry_row, {record_.host})).row) {
      journal_->row_was_lost = true;
      TRY(journal_.save("row"));
    }
    if (journal_->row_was_lost) {
      TRY(call_.call(hooks::registry_ensure_row,
                     {record_.host, record_.app, record_.incarnation, {}, instance_.dir, move_.id.str()}));
      const ItemRequest restoring{record_, instance_, request_.disk, TRY(sealed())};
      for (const ItemHook* item : schedule_items()) TRY(call_.call(*item, restoring));
      journal_->row_was_lost = false;
      TRY(journal_.save("row"));
    }
    const Result<Nothing> handed =
        call_.call(hooks::registry_hand_over_hold, {record_.host, move_.id.str(), journal_->hold});
    return handed || (!is_awaited_ && handed.error().outcome == Outcome::fail) ? Status()
                                                                               : Failure(handed.error());
  }

  // The phase `releasing`. The app is stopped even if the hold cannot be taken.
  Result<RoleAnswer> stop_and_report() {
    const Status held = take_hold();
    TRY(fence(call_, instance_));
    if (!journal_->stopped && is_awaited_) TRY(pause_route());
    RoleAnswer result = answer(Phase::releasing);
    // No files are checked here. `report_stop` proves the stop for the databases, once it has found them.
    const StopEvidence evidence = TRY(stop_what_survives(call_, instance_, std::vector<Path>()));
    if (!explain_stop(evidence, call_.box().name, result)) return result;
    TRY(release_rollback_reserve(call_.box(), instance_));
    if (!std::exchange(journal_->stopped, true)) {
      journal_->unreached = end_port_watch(call_, instance_);
      offer_port(call_, moment(), true);
      TRY(journal_.save("stopped"));
    }
    TRY(held);
    // The return must not wait for this box's data store, so an error is ignored. Cleaning tries again.
    static_cast<void>(LeaseSlot(call_, call_.box(), record_.host).give_up(request_.disk));
    if (is_awaited_ && !TRY(objects_.stop_report())) {
      if (move_.rollback->serves_sealed) return return_nothing("an operator chose the sealed copy");
      if (const Status reported = report_stop(); !reported) return cannot_return(reported.error());
      journal_->reported_at = Time::now();
    }
    return enter(Phase::released);
  }

  // Publishes the stop report. The data is read unless the landing's journal shows that the app never ran.
  Status report_stop() const {
    if (journal_->made && !journal_->made->opening)
      return objects_.publish(StopReport{record_.incarnation, move_.rollback->id});
    StopReport report = TRY(make_stop_report(call_, key_, request_, TRY(sealed())));
    report.unreached = journal_->unreached;
    TRY(require_stop(TRY(stop_evidence(call_, instance_, database_paths({.databases = report.databases})))));
    return objects_.publish(report);
  }

  // Lists the staged objects in the journal, for removal. The sealer removes them too, so a seal that can no
  // longer be read is no error.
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
  ReturnObjects objects_;
  bool is_awaited_;  // The source is waiting to hear of this box's writes.
};

}  // namespace

Result<RoleAnswer> run_target_side(Call& call, const RoleRequest& request, Journal<Entries>& journal) {
  const Key key = TRY(load_box_key(call.box()));
  return TargetSide(call, key, request, journal).run_pass();
}

}  // namespace rehome::rollback
