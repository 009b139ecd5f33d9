#include "plugins/sealer/sealer.h"

#include "plugins/common/items.h"
#include "plugins/common/sealed_data.h"
#include "plugins/sealer/sealing.h"
#include "sdk/model/keys.h"
#include "sdk/model/lease.h"
#include "sdk/model/objects.h"

namespace rehome::sealer {
namespace {

// It is saved before the tombstone is set.
struct Entries {
  static constexpr int64_t format = 1;
  // The seal, noted before it is stored: a write that lands late can then only be of these very bytes.
  std::string seal;
  std::vector<Item> items;
  std::string audited;  // The databases' stamp when they last had the sealed digests.
  REHOME_FIELDS(seal, items, audited)
};

Result<RoleAnswer> send_ahead(Call& call, const RoleRequest& request) {
  const Record& record = request.record;
  const Staging& staging = record.staging.value();
  const Key key = TRY(load_box_key(call.box()));
  Sender sender = TRY(Sender::open(call, key, record.host, staging.lane));
  if (sender.request_met() < staging.request) {
    const Survey survey =
        TRY(call.call(hooks::archive_survey, {request.instance.dir, request.instance.app.selection}));
    TRY(sender.begin(request.instance, survey, false));
    TRY(sender.send_databases());
    TRY(sender.send_files());
    TRY(sender.commit(staging.request));
  }
  if (!request.stored_report || request.stored_report->findings.staged != sender.request_met()) {
    TRY(put_chain(call, key,
                  {record.host, record.incarnation, staging.lane.id, sender.request_met(), sender.rounds()}));
  }
  return RoleAnswer{Findings{.phase = Phase::sealed, .staged = sender.request_met()}};
}

Status store_seal(Call& call, const ObjectAddress& address, const std::string& bytes) {
  return swap_bytes(
      call, address, [&](const std::optional<std::string>& present) -> Result<std::optional<std::string>> {
        if (!present) return bytes;
        if (*present == bytes) return std::nullopt;
        return failure(Code::corrupt, "{} holds a seal that this box did not write; abort, and move again",
                       address.key);
      });
}

Result<RoleAnswer> show_tombstone(Call& call, const Record& record, const std::vector<Item>& items) {
  const Lease lease = TRY(LeaseSlot(call, call.box(), record.host).read());
  Findings findings{.phase = Phase::sealed, .items = items, .tombstone = lease.move};
  if (lease.move != record.move->id && !items.empty()) {
    findings.items.front() = {sealer_items.front(), ItemStatus::failed,
                              "it was taken off the lease; abort, and move again"};
    explain_unmet(findings, Phase::sealed);
  }
  return RoleAnswer{findings};
}

Result<RoleAnswer> seal(Call& call, const RoleRequest& request, Journal<Entries>& journal) {
  const Record& record = request.record;
  if (!journal.exists()) TRY(journal.save("begun"));
  if (journal->seal.empty()) {
    const Key key = TRY(load_box_key(call.box()));
    Sender sender = TRY(Sender::open(call, key, record.host, record.move->lane));
    Sealing sealing(call, key, request, sender);
    const Seal made = sealing.run();
    if (Findings findings{.items = made.items}; explain_unmet(findings, Phase::sealing))
      return RoleAnswer{findings};
    journal->seal = seal_bytes(key, made);
    journal->items = made.items;
    journal->audited = sealing.audited_stamp();
    TRY(journal.save("sealed"));
  }
  TRY(store_seal(call, keys::seal(record.host, record.move->id), journal->seal));
  RoleAnswer answer = TRY(show_tombstone(call, record, journal->items));
  answer.proposal = {Step::sealed, sha256(journal->seal)};
  return answer;
}

// The fence stops the app, but not a cron job or a shell. What one of those writes after the seal would stay
// behind. With the directory gone, the sealed copy is the only one, and nothing may hold it up.
Status check_unchanged(Call& call, const RoleRequest& request, Journal<Entries>& journal) {
  const Record& record = request.record;
  const Path& dir = request.instance.dir;
  if (!TRY(is_present(dir))) return {};
  const Key key = TRY(load_box_key(call.box()));
  const Seal sealed = TRY(open_seal(key, record, journal->seal));
  const Round& round = sealed.rounds.back();
  const std::vector<DatabaseFile> databases = databases_in(dir, database_paths(round));
  const std::string stamp = stamp_of(databases);
  if (stamp != journal->audited && !stamp.empty() &&
      TRY(have_digests_of(call, record.host, round, databases))) {
    journal->audited = stamp;
    TRY(journal.save("audited"));
  }
  if (stamp == journal->audited &&
      TRY(has_files_of(call, record.host, round, dir, sealed.selection, audit_cache(call, *record.move)))) {
    return {};
  }
  return failure(Code::conflict, "the source's data has changed since the seal; abort, and move again");
}

Result<RoleAnswer> stand_by_seal(Call& call, const RoleRequest& request, Journal<Entries>& journal) {
  RoleAnswer answer = TRY(show_tombstone(call, request.record, journal->items));
  Findings& findings = *answer.findings;
  if (findings.items.empty() || findings.phase == Phase::failed) return answer;
  const Item audit = check_item(call, request.record.host, sealer_items.back(), [&]() -> Result<std::string> {
    TRY(check_unchanged(call, request, journal));
    return "";
  });
  if (!audit.passes()) findings.items.back() = audit;
  explain_unmet(findings, Phase::sealed);
  return answer;
}

// The lane is dropped in a second call, so that a source that is to serve again does not wait for it.
Result<RoleAnswer> clear_away(Call& call, const Record& record, const std::vector<Item>& items, Phase done) {
  const LeaseSlot lease(call, call.box(), record.host);
  if (TRY(lease.read()).move == record.move->id) {
    TRY(lease.lift_tombstone(record.move->id));
    return RoleAnswer{.findings = Findings{.phase = Phase::sealed, .items = items}, .again = true};
  }
  // The target's data store may be what an abort is about. The lane is then dropped after the move.
  const Status dropped = Sender::drop(call, record.host, record.move->lane.id.str());
  if (done != Phase::reverted) TRY(dropped);
  if (!dropped)
    call.log(Level::warning, text("{}: the staged objects stay for now: {}", record.host, dropped.error()));
  return RoleAnswer{Findings{.phase = done, .items = items}};
}

Status settle(Call& call, const HostName& host, const std::string& operation) {
  if (operation.starts_with(name_kinds::Lane::prefix)) return Sender::drop(call, host, operation);
  const MoveId move = TRY(MoveId::parse(operation));
  TRY(LeaseSlot(call, call.box(), host).lift_tombstone(move));
  TRY(call.call(hooks::store_remove, keys::seal(host, move)));
  return TRY(Journal<Entries>::open(call, host, operation, hooks::sealer)).remove();
}

}  // namespace

Result<RoleAnswer> play(Call& call, const RoleRequest& request) {
  const Record& record = request.record;
  if (!request.settle.empty()) {
    TRY(settle(call, record.host, request.settle));
    return RoleAnswer{};
  }
  if (!record.move) return record.staging ? send_ahead(call, request) : RoleAnswer{};
  Journal<Entries> journal =
      TRY(Journal<Entries>::open(call, record.host, record.move->id.str(), hooks::sealer));
  switch (record.state()) {
    case State::sealing:
      return seal(call, request, journal);
    case State::sealed:
    case State::landing:
    case State::landed:
      return stand_by_seal(call, request, journal);
    case State::finishing:
      return clear_away(call, record, journal->items, Phase::lifted);
    case State::reverting:
      return clear_away(call, record, journal->items, Phase::reverted);
    default:
      return show_tombstone(call, record, journal->items);
  }
}

}  // namespace rehome::sealer
