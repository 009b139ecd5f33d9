// Sends rounds of a running app until each database is at a commit. copier.h declares the public functions.
#include "plugins/features/standby/copier.h"
#include "plugins/lib/files/file_times.h"
#include "plugins/lib/process/processes.h"
#include "plugins/lib/transfer/carry.h"
#include "plugins/lib/transfer/sealed_data.h"
#include "sdk/cpp/hooks/runtime.h"

namespace rehome::standby {
namespace {

// The first round may be torn even where the WAL follower makes the second consistent. Later rounds read busy
// databases from scratch copies.
constexpr int most_rounds = 5;

Result<Survey> survey_of(Call& call, const Instance& instance, const Sender& sender) {
  const std::vector<Path> known =
      sender.rounds().empty() ? std::vector<Path>() : database_paths(sender.rounds().back());
  return call.call(hooks::archive_survey, {instance.dir, instance.app.selection, known});
}

// Databases are sent first, so that every file that one of them refers to is in the copy.
Status send_round(Call& call, const Instance& instance, const Survey& survey, const RoundOptions& kind,
                  Sender& sender) {
  TRY(sender.begin(instance, survey, kind));
  const Stopwatch clock;
  const Status sent = sender.send_databases(call);
  if (!kind.locked.empty()) {
    PauseBudget& pauses = call.state<PluginState>().pauses;
    if (sent) pauses.charge(instance.host, sender.paused());
    if (!sent) pauses.charge_failed_round(instance.host, clock.elapsed());
  }
  if (!sent) return Failure(sent.error());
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

// Returns an empty list if the runtime cannot tell. The replica then pauses only the processes that have a
// database open.
Result<std::vector<ProcessId>> main_process(Call& call, const Instance& instance) {
  const RunState state = call.call(hooks::runtime_status, {instance}).value_or(RunState());
  const std::optional<Process> found = state.running ? TRY(find_process(state.pid)) : std::nullopt;
  return found ? std::vector{found->id} : std::vector<ProcessId>();
}

// Returns the databases that `survey` lists and `earlier` does not. Both lists are sorted bytewise.
std::vector<Path> added_to(const std::vector<Path>& earlier, const Survey& survey) {
  std::vector<Path> added;
  std::ranges::set_difference(survey.databases, earlier, std::back_inserter(added),
                              [](const Path& a, const Path& b) { return a.native() < b.native(); });
  return added;
}

// The lane's rounds as a seal lists them, after `round` has been sent.
std::vector<Round> rounds_to_seal(const Sender& sender, const Round& round) {
  std::vector<Round> rounds = sender.rounds();
  rounds.back().databases = round.databases;
  rounds.back().torn_files = round.torn_files;
  if (sender.vanished_databases().empty()) return rounds;
  Round closing{.id = RoundId::random(),
                .base = rounds.back().id,
                .files = round.files,
                .torn_files = round.torn_files};
  for (const Database& database : round.databases) {
    if (std::ranges::count(sender.vanished_databases(), database.path) == 0)
      closing.databases.push_back(database);
  }
  closing.bytes = round.file_bytes() + closing.database_bytes();
  rounds.push_back(std::move(closing));
  return rounds;
}

// Returns the lane's rounds, and sets `began`. The last round has everything that was written before that
// time.
Result<std::vector<Round>> send_whole_round(Call& call, const Instance& instance, Sender& sender,
                                            int64_t headroom, Time& began) {
  auto& known_busy = call.state<PluginState>().busy;
  std::set<Path> busy = known_busy.of(instance.host);
  std::vector<Path> torn;
  std::vector<Path> added;
  began = call.now();
  Time surveyed_at = Time::now();
  Survey survey = TRY(survey_of(call, instance, sender));
  for (int sent = 0; sent < most_rounds; ++sent) {
    RoundOptions kind{.follows = true, .locked = added, .surveyed_at = surveyed_at, .headroom = headroom};
    kind.locked.insert(kind.locked.end(), busy.begin(), busy.end());
    if (!kind.locked.empty()) kind.app_processes = TRY(main_process(call, instance));
    TRY(send_round(call, instance, survey, kind, sender));
    const Round round = sender.round();
    torn.clear();
    for (const Database& database : round.databases) {
      if (!database.whole && std::ranges::count(sender.vanished_databases(), database.path) == 0)
        torn.push_back(database.path);
      if (!has_changed(database, sender.rounds())) busy.erase(database.path);
    }
    if (sent > 0) busy.insert(torn.begin(), torn.end());
    const std::vector<Path> listed = database_paths(round);
    std::erase_if(busy, [&](const Path& path) { return std::ranges::count(listed, path) == 0; });
    known_busy.set(instance.host, busy);
    const bool retries_files = sent + 1 < most_rounds && has_newly_torn_file(round, sender.rounds());
    // Keep the round only if something has changed, so that an idle instance's lane does not grow.
    if (sender.rounds().empty() || !have_same_data(sender.rounds().back(), round)) TRY(sender.commit(0));

    const Time next_began = call.now();
    const Time next_surveyed_at = Time::now();
    survey = TRY(survey_of(call, instance, sender));
    added = added_to(listed, survey);
    // A database that is older than the round, and not in it, was renamed or went as a plain file. One that
    // is newer may have taken over the data of one that has vanished, which is worth one more round.
    const bool lacks_one = std::ranges::any_of(added, [&](const Path& path) {
      const Path file = instance.dir / path;
      return sent == 0 ||
             (!is_newer_than_survey(AT_FDCWD, file, surveyed_at) && is_present(file).value_or(true));
    });
    if (torn.empty() && !retries_files && !lacks_one) return rounds_to_seal(sender, round);
    began = next_began;
    surveyed_at = next_surveyed_at;
  }
  return waiting(Code::conflict,
                 "no standby copy could be made with {} at a commit; an app must not keep a database locked",
                 torn.empty() ? "every database" : join(torn));
}

}  // namespace

Status send_first_round(Call& call, const Instance& instance, Sender& sender) {
  TRY(send_round(call, instance, TRY(survey_of(call, instance, sender)), {}, sender));
  return sender.commit(0);
}

Result<StandbyCopy> take_snapshot(Call& call, const Key& key, const PlacedInstance& placed, const Lane& lane,
                                  Sender& sender, int64_t headroom) {
  const Instance& instance = placed.instance;
  Seal seal = begin_copy_seal(call, placed, lane);
  // Try this before the first round too. If it failed only afterwards, every retry would send all the data
  // again.
  if (sender.rounds().empty()) TRY(describe_all_but_data(call, key, instance, seal));
  seal.rounds = TRY(send_whole_round(call, instance, sender, headroom, seal.copied_at.emplace()));
  Carry carry = TRY(describe_all_but_data(call, key, instance, seal));
  return StandbyCopy{instance.host, call.box().name, std::move(seal), std::move(carry)};
}

}  // namespace rehome::standby
