#include "plugins/standby/snapshot.h"

#include "plugins/common/belongings.h"
#include "plugins/common/sealed_data.h"

namespace rehome::standby {
namespace {

// The first may be torn even where the follower will vouch for the second. The rest take locks.
constexpr int most_rounds = 5;
constexpr int copies_between_tries = 10;

Result<Survey> survey_of(Call& call, const Instance& instance, const Sender& sender) {
  const std::vector<Path> known =
      sender.rounds().empty() ? std::vector<Path>() : database_paths(sender.rounds().back());
  return call.call(hooks::archive_survey, {instance.dir, instance.app.selection, known});
}

// Databases go first, so that each file that one of them names is in the copy.
Status send_round(Call& call, const Instance& instance, const Survey& survey, const RoundKind& kind,
                  Sender& sender) {
  TRY(sender.begin(instance, survey, kind));
  TRY(sender.send_databases(call));
  return sender.send_files(call);
}

bool has_changed(const Database& database, const std::vector<Round>& earlier) {
  return earlier.empty() || std::ranges::none_of(earlier.back().databases, [&](const Database& before) {
           return before.path == database.path && before.digest == database.digest;
         });
}

// A file that was torn in the round before too is always busy, and another round would not help.
bool has_newly_torn_file(const Round& round, const std::vector<Round>& earlier) {
  return std::ranges::any_of(round.torn_files, [&](const Path& path) {
    return earlier.empty() || std::ranges::count(earlier.back().torn_files, path) == 0;
  });
}

// Gives the lane's rounds, of which the last has all that was written before `began`.
Result<std::vector<Round>> send_whole_round(Call& call, const Instance& instance, Sender& sender,
                                            Time& began) {
  auto& memory = call.state<Memory>().busy;
  std::set<Path> busy = memory.of(instance.host);
  std::vector<Path> torn;
  Survey survey = TRY(survey_of(call, instance, sender));
  for (int sent = 0; sent < most_rounds; ++sent) {
    began = call.now();
    TRY(send_round(call, instance, survey, {.follows = true, .locked = {busy.begin(), busy.end()}}, sender));
    const Round round = sender.round();
    torn.clear();
    for (const Database& database : round.databases) {
      if (!database.whole) torn.push_back(database.path);
      if (!has_changed(database, sender.rounds())) busy.erase(database.path);
    }
    if (sent > 0) busy.insert(torn.begin(), torn.end());
    memory.set(instance.host, busy);
    const bool retries_files = sent + 1 < most_rounds && has_newly_torn_file(round, sender.rounds());
    // An idle instance's lane does not grow.
    if (sender.rounds().empty() || !have_same_data(sender.rounds().back(), round)) TRY(sender.commit(0));

    // One that has appeared meanwhile went as a plain file, and one that has vanished has no content.
    const std::vector<Path> surveyed =
        std::exchange(survey, TRY(survey_of(call, instance, sender))).databases;
    if (!torn.empty() || retries_files || surveyed != survey.databases || surveyed != database_paths(round))
      continue;
    std::vector<Round> rounds = sender.rounds();
    rounds.back().databases = round.databases;
    rounds.back().torn_files = round.torn_files;
    return rounds;
  }
  return waiting(Code::conflict,
                 "no standby copy could be made with {} at a commit; an app must not keep a database locked",
                 torn.empty() ? "every database" : join(torn));
}

// It is asked after the round, so no build that has had the data is newer.
Status describe_build(Call& call, const Instance& instance, Seal& seal) {
  if (!instance.app.builds) {
    seal.build = TRY(call.call(hooks::runtime_version, {instance})).build;
    return {};
  }
  const std::optional<BuildCopy> copy = TRY(call.call(hooks::registry_build_copy, {instance.host})).copy;
  if (!copy) return {};
  seal.build_state = copy->state;
  seal.published_build = copy->state.arrived_with ? copy->state.arrived_with : copy->state.executed;
  if (seal.published_build) seal.build = seal.published_build->version.str();
  return {};
}

Result<Carry> describe_rest(Call& call, const Key& key, const Instance& instance, const MoveMoment& moment,
                            Seal& seal) {
  Carry carry = TRY(gather_carry(call, key, instance, moment, seal));
  TRY(describe_carry(call, key, carry, seal));
  TRY(describe_environment(call, key, instance, seal));
  TRY(describe_build(call, instance, seal));
  return carry;
}

}  // namespace

std::set<Path> BusyDatabases::of(const HostName& host) {
  const std::lock_guard lock(mutex_);
  if (++calls_[host] < copies_between_tries) return paths_[host];
  calls_.erase(host);
  return {};
}

bool BusyDatabases::is_try_due(const HostName& host) {
  const std::lock_guard lock(mutex_);
  return calls_[host] + 1 == copies_between_tries && !paths_[host].empty();
}

void BusyDatabases::set(const HostName& host, std::set<Path> paths) {
  const std::lock_guard lock(mutex_);
  paths_[host] = std::move(paths);
}

Status send_first_round(Call& call, const Instance& instance, Sender& sender) {
  TRY(send_round(call, instance, TRY(survey_of(call, instance, sender)), {}, sender));
  return sender.commit(0);
}

Result<StandbyCopy> take_snapshot(Call& call, const Key& key, const PlacedInstance& placed, const Lane& lane,
                                  Sender& sender) {
  const auto& [record, instance] = placed;
  const BoxName& box = call.box().name;
  // The lane's id and this box stand in for the move and the target that a relocation will have.
  const MoveId stand_in = TRY(MoveId::parse(lane.id.str()));
  Seal seal{record.account,    record.app, record.host, record.incarnation, stand_in,
            record.generation, box,        box,         stand_in,           lane};
  seal.selection = instance.app.selection;
  seal.dir = instance.dir;
  const MoveMoment moment{record.host, record.app, stand_in,     Mode::offline, box,
                          box,         box,        instance.dir, instance.port};
  // Whatever fails here would fail after the round too, and everything would be sent at each try.
  if (sender.rounds().empty()) TRY(describe_rest(call, key, instance, moment, seal));
  seal.rounds = TRY(send_whole_round(call, instance, sender, seal.copied_at.emplace()));
  Carry carry = TRY(describe_rest(call, key, instance, moment, seal));
  return StandbyCopy{record.host, box, std::move(seal), std::move(carry)};
}

}  // namespace rehome::standby
