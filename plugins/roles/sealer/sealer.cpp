#include "plugins/roles/sealer/sealer.h"

#include "plugins/lib/files/disk_reserve.h"
#include "plugins/lib/files/worker_threads.h"
#include "plugins/lib/role/findings.h"
#include "plugins/lib/role/sleeping.h"
#include "plugins/lib/role/source_notes.h"
#include "plugins/lib/transfer/sealed_data.h"
#include "plugins/lib/transfer/sender.h"
#include "plugins/roles/sealer/seal_builder.h"
#include "sdk/internal/box/instance_dir.h"
#include "sdk/internal/crypto/key.h"
#include "sdk/internal/store/keys.h"
#include "sdk/internal/store/lease.h"
#include "sdk/internal/store/objects.h"
#include "sdk/internal/store/seals.h"
#include "sdk/internal/store/serial.h"

namespace rehome::sealer {
namespace {

// The sealer's journal. It is first saved before the tombstone is set.
struct Entries {
  static constexpr int64_t format = 1;
  // The seal's bytes, saved here before they are stored. A write to the store that takes effect late can then
  // only be of these same bytes.
  std::string seal;
  std::vector<Item> items;
  std::string audited;              // The `stamp_of` the databases when they last matched the seal.
  std::optional<Time> compared_at;  // As in SealerNotes.
  REHOME_FIELDS(seal, items, audited, compared_at)
};

// Replaces the item that has the same id.
void replace_item(std::vector<Item>& items, const Item& item) {
  std::ranges::replace_if(
      items, [&](const Item& each) { return each.id == item.id; }, item);
}

// Sends one round for each `move stage`, with no move in flight.
Result<RoleAnswer> send_ahead(Call& call, const RoleRequest& request) {
  const Record& record = request.record;
  const Staging& staging = record.staging.value();
  const Key key = TRY(load_box_key(call.box()));
  Sender sender = TRY(Sender::open(call, key, record.host, staging.lane, hooks::sealer));
  if (sender.request_met() < staging.request) {
    const Survey survey =
        TRY(call.call(hooks::archive_survey, {request.instance.dir, request.instance.app.selection}));
    TRY(sender.begin(request.instance, survey, {}));
    TRY(sender.send_databases(call));
    TRY(sender.send_files(call));
    TRY(sender.commit(staging.request));
  }
  if (!request.stored_report || request.stored_report->findings.staged != sender.request_met()) {
    TRY(put_chain(call, key,
                  {record.host, record.incarnation, staging.lane.id, sender.request_met(), sender.rounds()}));
  }
  return RoleAnswer{Findings{.phase = Phase::sealed, .staged = sender.request_met()}};
}

// Sends a round and tells the target of it. If the round was partial, the next follows at once. Returns how
// long the last one took.
Result<Duration> send_live_round(Call& call, const Key& key, const RoleRequest& request, Sender& sender) {
  const Record& record = request.record;
  while (true) {
    const Stopwatch clock;
    SealBuilder builder(call, key, request, sender);
    const Seal forecast = TRY(builder.forecast());
    TRY(put_chain(call, key,
                  {record.host, record.incarnation, record.move->lane.id, sender.request_met(),
                   sender.rounds(), forecast, record.revision}));
    if (!builder.is_partial()) return clock.elapsed();
    // The target would otherwise hear of the round only with the next report.
    bump_serial(call);
  }
}

// While a live move prepares: sends one round if the pacer asks for it, and reports whether the cut may
// begin.
Result<RoleAnswer> prepare(Call& call, const RoleRequest& request, Journal<Entries>& journal) {
  // Create the journal now, to keep its fsync out of the pause.
  if (!journal.exists()) TRY(journal.save("begun"));
  make_rollback_reserve(call.box(), request.instance);

  const Record& record = request.record;
  const Move& move = record.move.value();
  const Key key = TRY(load_box_key(call.box()));
  Sender sender = TRY(Sender::open(call, key, record.host, move.lane, hooks::sealer));
  const Report* target = find_report(request.reports, Part::target, move.target);
  const bool caught_up =
      target != nullptr && target->findings.ready && target->findings.staged == std::ssize(sender.rounds());
  SealerMemory& memory = memory_of(call, record);
  RoundPacer& pacer = memory.pacer;
  const RoundPacer::Advice advice =
      pacer.advise(caught_up, record.revision, std::chrono::steady_clock::now(), is_asleep(call, record));
  if (advice == RoundPacer::Advice::send) {
    memory.last_round.reset();
    const Result<Duration> told = send_live_round(call, key, request, sender);
    // The target may not have heard of the last round, and would then never catch up with it. A new pacer
    // asks for more rounds.
    if (!told) pacer = {};
    const Duration took = TRY(told);
    pacer.note_round(sender.rounds().back().stored_bytes(), took, record.revision,
                     std::chrono::steady_clock::now());
  }
  const bool is_ready = advice == RoundPacer::Advice::cut;
  if (is_ready && !memory.last_round) memory.last_round = TRY(sender.reserve());
  if (is_ready) TRY(LeaseSlot(call, call.box(), record.host, &memory.lease).read());
  const bool was_ready = request.stored_report && request.stored_report->findings.ready;
  return RoleAnswer{
      .findings =
          Findings{.phase = Phase::preparing, .staged = std::ssize(sender.rounds()), .ready = is_ready},
      .again = advice == RoundPacer::Advice::send || (is_ready && !was_ready)};
}

Status store_seal(Call& call, const Record& record, const std::string& bytes) {
  const ObjectAddress address = keys::seal(record.host, record.move->id);
  if (TRY(publish_once(call, address, bytes)) == bytes) return {};
  return failure(Code::corrupt, "{} holds a seal that this box did not write; abort, and move again",
                 address.key);
}

// Reports the journal's items, and whose tombstone is on the lease now.
Result<RoleAnswer> report_tombstone(Call& call, const Record& record, const std::vector<Item>& items) {
  const Lease lease = TRY(LeaseSlot(call, call.box(), record.host).read());
  Findings findings{.phase = Phase::sealed, .items = items, .tombstone = lease.move};
  // Once a live move has flipped, nothing waits for the tombstone, and a failure here would undo the move.
  if (lease.move != record.move->id && !items.empty() && record.move->mode == Mode::offline) {
    replace_item(findings.items, {items::tombstone.id, ItemStatus::failed,
                                  "it was taken off the lease; abort, and move again"});
    explain_unmet(findings, Phase::sealed);
  }
  return RoleAnswer{findings};
}

Result<Sender> open_sender(Call& call, const Key& key, const Record& record) {
  const Lane& lane = record.move->lane;
  if (auto reserved = std::exchange(memory_of(call, record).last_round, std::nullopt))
    return Sender::resume(call, record.host, lane, hooks::sealer, std::move(*reserved));
  return Sender::open(call, key, record.host, lane, hooks::sealer);
}

// Builds the seal unless the journal has it already, stores it, and proposes the step `sealed`.
Result<RoleAnswer> write_seal(Call& call, const RoleRequest& request, Journal<Entries>& journal) {
  const Record& record = request.record;
  if (!journal.exists()) TRY(journal.save("begun"));
  if (journal->seal.empty()) {
    const Key key = TRY(load_box_key(call.box()));
    Sender sender = TRY(open_sender(call, key, record));
    SealBuilder builder(call, key, request, sender);
    const Seal made = builder.run();
    if (Findings findings{.items = made.items}; explain_unmet(findings, Phase::sealing))
      return RoleAnswer{findings};
    journal->seal = seal_bytes(key, made);
    journal->items = made.items;
    journal->audited = builder.audited_stamp();
    journal->compared_at = Time::now();
    TRY(journal.save("sealed"));
  }
  TRY(store_seal(call, record, journal->seal));
  RoleAnswer answer{Findings{.phase = Phase::sealed, .items = journal->items, .tombstone = record.move->id}};
  if (record.move->mode == Mode::offline) answer = TRY(report_tombstone(call, record, journal->items));
  answer.proposal = {Step::sealed, sha256(journal->seal)};
  return answer;
}

// Returns how `dir` differs from the seal, or nothing. The journal records when it last matched.
Result<std::optional<std::string>> find_difference(Call& call, const RoleRequest& request, const Path& dir,
                                                   Journal<Entries>& journal) {
  const Key key = TRY(load_box_key(call.box()));
  const Seal sealed = TRY(open_seal(key, request.record, journal->seal));
  const std::string before = journal->audited;
  // A file's mtime lags the system's clock by up to a tick.
  const Time began = Time::now() + -10ms;
  const Path cache = is_small_sleeper(sealed) ? Path() : audit_cache(call.box(), *request.record.move);
  std::optional<std::string> difference = TRY(difference_from(call, sealed, dir, cache, journal->audited));
  if (journal->audited == before && !before.empty()) return difference;
  if (!difference) journal->compared_at = std::max(journal->compared_at, std::optional(began));
  TRY(journal.save("audited"));
  return difference;
}

// The fence stops the app, but not a cron job or a shell, and what one of those writes after the seal would
// stay behind. A directory that is gone passes: the sealed copy is then the only one, and nothing may hold it
// up.
Status check_unchanged(Call& call, const RoleRequest& request, Journal<Entries>& journal) {
  if (!TRY(is_in_place(request.instance.dir)) ||
      !TRY(find_difference(call, request, request.instance.dir, journal)))
    return {};
  return failure(Code::conflict, "the source's data has changed since the seal; abort, and move again");
}

// Until an offline move opens, each pass checks that the tombstone stands and the data is unchanged.
Result<RoleAnswer> recheck_sealed_data(Call& call, const RoleRequest& request, Journal<Entries>& journal) {
  RoleAnswer answer = TRY(report_tombstone(call, request.record, journal->items));
  Findings& findings = *answer.findings;
  if (findings.items.empty() || findings.phase == Phase::failed) return answer;
  const Item audit = check_item(call, request.record.host, items::audit.id, [&]() -> Result<std::string> {
    TRY(check_unchanged(call, request, journal));
    return "";
  });
  if (!audit.passes()) replace_item(findings.items, audit);
  explain_unmet(findings, Phase::sealed);
  return answer;
}

Failure audit_failure(const Call& call, const Path& dir, const std::string& difference) {
  return failure(
      Code::conflict,
      "the audit finds that the stopped data on box {}, in {}, is not what was sealed and moved: {}",
      call.box().name, dir, difference);
}

// The audit of a live move, which was kept out of the pause. It reads all data again, and uses no hash that
// was cached for the rounds.
Result<RoleAnswer> audit_after_open(Call& call, const RoleRequest& request, Journal<Entries>& journal) {
  const Move& move = *request.record.move;
  RoleAnswer answer = TRY(report_tombstone(call, request.record, journal->items));
  const bool is_done = std::ranges::count(journal->items, items::audit.id, &Item::id) > 0;
  if (is_done || move.is_lost(call.box().name)) return answer;
  const Item audit = check_item(call, request.record.host, items::audit.id, [&]() -> Result<std::string> {
    if (move.difference_accepted) return failure(Code::conflict, "an operator has accepted the difference");
    journal->audited.clear();
    TRY(remove_durably(audit_cache(call.box(), move)));
    const std::optional<std::string> difference =
        TRY(in_background([&] { return find_difference(call, request, request.instance.dir, journal); }));
    if (!difference) return "";
    return audit_failure(call, request.instance.dir, *difference);
  });
  answer.findings->items.push_back(audit);
  if (audit.passes() || move.difference_accepted) {
    journal->items.push_back(audit);
    TRY(journal.save("audit"));
  } else {
    answer.findings->reason = audit.detail;
    if (audit.status == ItemStatus::failed) answer.proposal = {Step::stuck, std::nullopt, audit.detail};
  }
  return answer;
}

// Compares the parked copy with the seal, if the source role has found a file in it that is newer than the
// last comparison. A reader's checkpoint also changes a file's time, so only the content can decide.
Result<RoleAnswer> audit_parked(Call& call, const RoleRequest& request, Journal<Entries>& journal,
                                RoleAnswer answer) {
  const Move& move = *request.record.move;
  const Path parked = TRY(source_notes(call, request.record)).touched_copy;
  if (parked.empty() || move.difference_accepted || move.is_lost(call.box().name)) return answer;
  journal->audited.clear();
  const std::optional<std::string> difference = TRY(find_difference(call, request, parked, journal));
  answer.again = !difference;
  if (!difference) return answer;
  answer.findings->reason = audit_failure(call, parked, *difference).value().reason;
  answer.proposal = {Step::stuck, std::nullopt, answer.findings->reason};
  return answer;
}

// Lifts the tombstone in one pass and drops the lane in the next, so that a source that is to serve again
// does not wait for the lane.
Result<RoleAnswer> clean_up(Call& call, const Record& record, const std::vector<Item>& items, Phase done) {
  const LeaseSlot lease(call, call.box(), record.host);
  if (TRY(lease.read()).move == record.move->id) {
    TRY(lease.lift_tombstone(record.move->id));
    return RoleAnswer{.findings = Findings{.phase = Phase::sealed, .items = items}, .again = true};
  }
  // A move may have been aborted because of the target's data store. Then an error is only logged, and the
  // lane is dropped after the move has ended.
  const Status dropped = Sender::drop(call, record.host, record.move->lane.id.str(), hooks::sealer);
  if (done != Phase::reverted) TRY(dropped);
  if (!dropped)
    call.log(Level::warning, text("{}: the staged objects stay for now: {}", record.host, dropped.error()));
  return RoleAnswer{Findings{.phase = done, .items = items}};
}

// The lane may be dropped only if the source still has the same data.
Result<RoleAnswer> revert(Call& call, const RoleRequest& request, const Journal<Entries>& journal) {
  const Record& record = request.record;
  if (!journal->seal.empty() && !TRY(is_in_place(request.instance.dir))) {
    TRY(LeaseSlot(call, call.box(), record.host).lift_tombstone(record.move->id));
    return failure(
        Code::conflict,
        "the source's directory is gone, so the sealed copy is kept; bring back {}, if need be with "
        "`rehome export`",
        request.instance.dir);
  }
  return clean_up(call, record, journal->items, Phase::reverted);
}

// Until the source serves again, both boxes work from the seal, and the source may need the lane. A seal that
// has been removed from the store is put back.
Result<RoleAnswer> keep_seal_for_rollback(Call& call, const RoleRequest& request,
                                          const Journal<Entries>& journal) {
  const Record& record = request.record;
  const Report* source = find_report(request.reports, Part::source, record.move->source);
  const bool is_still_recovering = source != nullptr && source->findings.phase != Phase::recovered;
  if (record.move->rollback->recovered && !is_still_recovering)
    return clean_up(call, record, journal->items, Phase::reverted);
  if (!journal->seal.empty())
    TRY(publish_once(call, keys::seal(record.host, record.move->id), journal->seal));
  return RoleAnswer{Findings{.phase = Phase::sealed, .items = journal->items}};
}

// Does what the move's state asks for. The cases are in the order of a move.
Result<RoleAnswer> run_state(Call& call, const RoleRequest& request, Journal<Entries>& journal) {
  const Record& record = request.record;
  const State state = record.state();
  // The WAL follower is stopped only after the cut, because the kernel can take 15 ms to end a process that
  // has used inotify.
  if (properties(state).is_past_cut()) TRY(call.call_if_wired(hooks::replica_unfollow, {record.host}));
  if (state == State::open || state == State::reverting)
    TRY(release_rollback_reserve(call.box(), request.instance));
  const bool is_live = record.move->mode == Mode::live;
  if (state == State::preparing) return prepare(call, request, journal);
  if (!properties(state).app_may_run()) {
    if (properties(state).seal == SealStatus::absent) return RoleAnswer{};
    if (properties(state).seal == SealStatus::being_written) return write_seal(call, request, journal);
    if (!is_live) return recheck_sealed_data(call, request, journal);
  }
  if (state == State::open) {
    return audit_parked(call, request, journal,
                        TRY(is_live ? audit_after_open(call, request, journal)
                                    : report_tombstone(call, record, journal->items)));
  }
  if (state == State::finishing) return clean_up(call, record, journal->items, Phase::lifted);
  if (state == State::reverting) return revert(call, request, journal);
  if (state == State::rolling_back) return keep_seal_for_rollback(call, request, journal);
  return report_tombstone(call, record, journal->items);
}

// Cleans up after a move or a lane that the record no longer shows.
Status settle(Call& call, const RoleRequest& request) {
  const Record& record = request.record;
  const std::string& operation = request.settle;
  const HostName& host = record.host;
  if (is_lane_id(operation)) {
    const bool is_following_again =
        record.move && record.move->mode == Mode::live && record.move->source == call.box().name;
    if (!is_following_again) TRY(call.call_if_wired(hooks::replica_unfollow, {host}));
    return Sender::drop(call, host, operation, hooks::sealer);
  }
  TRY(release_rollback_reserve(call.box(), request.instance));
  const MoveId move = TRY(MoveId::parse(operation));
  TRY(LeaseSlot(call, call.box(), host).rule_out_tombstone(move));
  TRY(call.call(hooks::store_remove, keys::seal(host, move)));
  return TRY(Journal<Entries>::open(call, host, operation, hooks::sealer)).remove();
}

}  // namespace

Result<RoleAnswer> run_pass(Call& call, const RoleRequest& request) {
  const Record& record = request.record;
  const auto lock = TRY(call.state<MoveMemory<SealerMemory>>().try_lock(record.host));
  if (!request.settle.empty()) {
    TRY(settle(call, request));
    call.state<MoveMemory<SealerMemory>>().forget(record.host, request.settle);
    return RoleAnswer{};
  }
  if (!record.move) return record.staging ? send_ahead(call, request) : RoleAnswer{};
  Journal<Entries> journal =
      TRY(Journal<Entries>::open(call, record.host, record.move->id.str(), hooks::sealer));
  if (request.cut_off) return RoleAnswer{Findings{journal->seal.empty() ? Phase::reverted : Phase::sealed}};
  return run_state(call, request, journal);
}

}  // namespace rehome::sealer
