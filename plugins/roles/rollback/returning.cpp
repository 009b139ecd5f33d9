#include "plugins/roles/rollback/returning.h"

#include "plugins/lib/role/footprint.h"
#include "plugins/lib/role/stopping.h"
#include "plugins/lib/transfer/carry.h"
#include "plugins/lib/transfer/progress.h"
#include "plugins/lib/transfer/sealed_build.h"
#include "plugins/lib/transfer/sealed_data.h"
#include "plugins/lib/transfer/sender.h"
#include "sdk/internal/box/instance_dir.h"

namespace rehome::rollback {
namespace {

// True also if a folder on the way to it has become a file.
Result<bool> has_vanished(Path at, const Path& database) {
  std::optional<struct stat> found;
  for (const Path& name : database) {
    if (found && !S_ISDIR(found->st_mode)) return true;
    found = TRY(inspect(at /= name));
    if (!found) return true;
  }
  return !found || found->st_size == 0;
}

// The app may have deleted one on purpose, but only a person can say so.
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

// What `before_start` made of the env file and the key suits this box alone, so they go back as they came.
Result<Carry> carry_as_sealed(Call& call, const Key& key, const Instance& instance, const Seal& sealed) {
  Result<Carry> carry = get_carry(call, key, sealed);
  if (carry) return carry;
  Carry here = TRY(read_env_files(instance));
  here.minted_key = TRY(read_if_present(instance.key_file));
  return hash_env_file(key, here) == sealed.env_file ? here : carry;
}

bool describes(const Round& round, const StopReport& report) {
  DatabaseFiles reported;
  for (const Database& database : report.databases) {
    reported.databases.push_back({database.path});
    reported.digests.push_back(database.digest);
  }
  return round.files == report.files && are_digests_of(round, reported);
}

}  // namespace

Result<StopReport> take_stock(Call& call, const Key& key, const RoleRequest& request, const Seal& sealed) {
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

Status send_return(Call& call, const Key& key, const RoleRequest& request, const Seal& sealed,
                   const StopReport& stopped) {
  const Record& record = request.record;
  const Move& move = record.move.value();
  const Handback handback(call, key, record);
  Instance instance = request.instance;
  instance.app.selection = sealed.selection;
  const Survey survey = TRY(survey_for_return(call, instance, sealed, move, stopped.databases));
  Sender sender = TRY(Sender::open(call, key, record.host, move.rollback->lane, hooks::rollback));
  const auto send = [&](const std::optional<Received>& after) -> Status {
    TRY(handback.hold_lane(request.disk));
    TRY(sender.begin(instance, survey, {.stopped = true, .after = after}));
    TRY(sender.send_databases(call));
    TRY(handback.hold_lane(request.disk));
    return sender.send_files(call);
  };
  const Status sent = send(
      Received{sealed.rounds.back().id, block_memory(call, move.id.str()), hash_cache(call, move.id.str())});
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
  if (instance.app.builds || !move.upgrade.empty()) TRY(note_build(call, {record, instance}, seal));
  TRY(handback.hold_lane(request.disk));
  TRY(sender.send_carry(call, key, carry, seal));
  TRY(require_stop(TRY(stop_evidence(call, instance, survey.databases))));
  TRY(sender.commit(0));
  seal.rounds = sender.rounds();
  TRY(handback.hold_lane(request.disk));
  return handback.publish(seal);
}

}  // namespace rehome::rollback
