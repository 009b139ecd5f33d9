// The exporter plugin: implements `rehome export`, which turns a copy in the store into plain files. It needs
// no box and no agent, and writes nothing to the store.
#include <fcntl.h>
#include <unistd.h>

#include <map>
#include <set>

#include "plugins/features/exporter/ltx.h"
#include "plugins/lib/sqlite/sqlite_files.h"
#include "plugins/lib/transfer/carry.h"
#include "plugins/lib/transfer/evicted_copy.h"
#include "plugins/lib/transfer/sealed_data.h"
#include "plugins/lib/transfer/sender.h"
#include "plugins/lib/transfer/standby_copy.h"
#include "plugins/lib/transfer/unpack.h"
#include "sdk/cpp/hooks/copies.h"
#include "sdk/cpp/plugin/provider.h"
#include "sdk/cpp/types/fleet.h"
#include "sdk/cpp/types/report.h"
#include "sdk/internal/box/disk.h"
#include "sdk/internal/env/env_file.h"
#include "sdk/internal/store/fleet_entries.h"
#include "sdk/internal/store/keys.h"
#include "sdk/internal/store/objects.h"
#include "sdk/internal/store/seals.h"

namespace rehome::exporting {
namespace {

// The copy in the store that an export is made from.
struct StoredCopy {
  CopyKind kind = CopyKind::standby;
  std::optional<Time> at;
  Lane lane;
  std::vector<Round> rounds;
  Selection selection;
  std::optional<Carry> carry;  // Rounds that were sent ahead have none.
};

// Returns the databases and files that were being written while the round read them.
std::vector<Path> torn_paths(const Round& round) {
  std::vector<Path> paths = round.torn_files;
  for (const Database& database : round.databases) {
    if (!database.whole) paths.push_back(database.path);
  }
  return paths;
}

using Found = Result<std::optional<StoredCopy>>;

// Returns true if the move's seal describes the newest data and its lane still exists. From probing on, the
// app has run again, and after open the lane is deleted. An abort deletes it too, unless the source has lost
// its directory.
Result<bool> has_sealed_copy(Context& context, const Record& record) {
  if (record.state() != State::reverting)
    return properties(record.state()).seal == SealStatus::written &&
           !properties(record.state()).app_may_run();
  const Move& move = *record.move;
  if (!move.seal) return false;
  const std::optional<Report> report = TRY(get_object<Report>(
      context, keys::report(record.host, move.id.str(), name_of(Part::sealer), move.sealer.value())));
  return report && report->findings.phase == Phase::failed;
}

Found sealed_copy(Context& context, const Key& key, const ExportRequest& request) {
  const std::optional<Record>& record = request.record;
  if (!record || !TRY(has_sealed_copy(context, *record))) return std::nullopt;
  const Seal seal = TRY(read_seal(context, key, *record));
  const Carry carry = TRY(get_carry(context, key, seal));
  return StoredCopy{seal.copied_at ? CopyKind::standby : CopyKind::sealed,
                    seal.copied_at,
                    seal.lane,
                    seal.rounds,
                    seal.selection,
                    carry};
}

Found standby_copy(Context& context, const Key& key, const ExportRequest& request) {
  if (request.staged) return std::nullopt;
  const std::optional<StandbyCopy> copy =
      newest_of(TRY(standby_copies(context, key, request.host)),
                request.record ? std::optional(request.record->incarnation) : std::nullopt);
  if (!copy) return std::nullopt;
  const Seal& contents = *copy->contents;
  return StoredCopy{CopyKind::standby, contents.copied_at, contents.lane,
                    contents.rounds,   contents.selection, copy->carry};
}

// Returns the store of each evicted copy of the host in the control store and in this box's data store.
Result<std::map<LaneId, std::string>> evicted_lanes_of(Call& call, const HostName& host) {
  std::map<LaneId, std::string> lanes;
  const std::string prefix = text("{}{}/", keys::evicted_lanes, host);
  for (const std::string& store : std::set<std::string>{"", call.box().data_store}) {
    for (const ListedObject& object : TRY(call.call(hooks::store_list, {store, prefix})).objects) {
      const Result<LaneId> lane = LaneId::parse(split(object.key, '/').at(2));
      if (lane && object.key == evicted_copy_address(store, host, *lane).key) lanes[*lane] = store;
    }
  }
  return lanes;
}

Found evicted_copy(Call& call, const Key& key, const ExportRequest& request) {
  std::optional<Lane> lane;
  if (request.record && request.record->eviction && !request.staged) lane = request.record->eviction->lane;
  if (request.evicted && (!lane || lane->id != request.evicted)) {
    const std::map<LaneId, std::string> lanes = TRY(evicted_lanes_of(call, request.host));
    if (!lanes.contains(*request.evicted))
      return failure(Code::not_found, "the store has no evicted copy {} of {}; `rehome prune {}` lists them",
                     *request.evicted, request.host, request.host);
    lane = Lane{*request.evicted, sign_data_store(key, lanes.at(*request.evicted))};
  }
  if (!lane) return std::nullopt;
  lane = TRY(locate_evicted_lane(call, key, call.box(), request.host, *lane));
  EvictedCopy copy =
      TRY(read_latest_evicted_copy(call, key, TRY(trusted_url(key, lane->store)), request.host, lane->id));
  const Seal& contents = copy.contents;
  return StoredCopy{CopyKind::evicted, contents.copied_at, *lane,
                    contents.rounds,   contents.selection, copy.carry};
}

Found staged_copy(Context& context, const Key& key, const ExportRequest& request) {
  const std::optional<Record>& record = request.record;
  if (!record) return std::nullopt;
  const SealStatus seal = properties(record->state()).seal;
  const bool is_sending = record->move && (seal == SealStatus::absent || seal == SealStatus::being_written);
  if (!record->staging && !is_sending) return std::nullopt;
  const Lane& lane = record->staging ? record->staging->lane : record->move->lane;
  const std::optional<Chain> chain = TRY(get_chain(context, key, *record, lane.id));
  if (!chain || chain->rounds.empty()) return std::nullopt;
  if (const int64_t unsent = chain->rounds.back().unsent_files; unsent > 0 && !request.staged) {
    return failure(Code::not_found,
                   "the store has no standby copy of {}, and its staged copy lacks {} of its files; to take "
                   "that all the same, add --staged",
                   request.host, unsent);
  }
  if (const std::vector<Path> torn = torn_paths(chain->rounds.back()); !torn.empty() && !request.staged) {
    return failure(Code::not_found,
                   "the store has no standby copy of {}, and its staged copy may be torn in {}; to take that "
                   "all the same, add --staged",
                   request.host, join(torn));
  }
  return StoredCopy{CopyKind::staged, std::nullopt, lane, chain->rounds};
}

// Prefers an evicted copy or what a move has sealed, since no write is newer than those; then the standby
// copy; then the rounds that were sent ahead. Those may be torn only if the request asks for the staged copy.
Result<StoredCopy> find_copy(Call& call, const Key& key, const ExportRequest& request) {
  if (std::optional<StoredCopy> found = TRY(evicted_copy(call, key, request))) return std::move(*found);
  for (const auto look : {sealed_copy, standby_copy, staged_copy}) {
    if (std::optional<StoredCopy> found = TRY(look(call, key, request))) return std::move(*found);
  }
  std::vector<LaneId> earlier;
  for (const auto& [lane, store] : TRY(evicted_lanes_of(call, request.host))) earlier.push_back(lane);
  if (!earlier.empty() && !request.staged)
    return failure(Code::not_found,
                   "the store has no copy of {} that a record cites; name an evicted one with --evicted: {}",
                   request.host, join(earlier));
  return failure(
      Code::not_found,
      "the store has no {} copy of {}; `rehome instance replicate` and `rehome move stage` each make one",
      request.staged ? "staged" : "standby or staged", request.host);
}

// While an export reads a standby copy, the holder may replace it and delete its lane. The export then starts
// again.
constexpr int tries = 3;

// The user should get whatever the copy holds, so damage in the original data is only a warning.
Result<std::vector<Note>> warnings_about(Call& call, const Round& round,
                                         const std::vector<DatabaseFile>& databases) {
  std::vector<Note> warnings;
  for (const Path& path : torn_paths(round))
    warnings.push_back({path, "it was read while the app wrote, and may be torn"});
  if (round.unsent_files > 0 && !warnings.empty())
    warnings.front().reason =
        text("it had not been sent yet; {} such files are missing in all", round.unsent_files);
  Verified checked = TRY(call.call(hooks::replica_verify, {.databases = databases, .lists_damage = true}));
  for (Damage& damage : checked.damage) warnings.push_back({damage.path, std::move(damage.reason)});
  for (Note& note : checked.warnings) warnings.push_back(std::move(note));
  return warnings;
}

// The database's name becomes the root of a Litestream replica.
Status turn_into_replica(const Call& call, const Path& tree, const DatabaseFile& staged, Time at) {
  const Path root = tree / staged.path;
  const File database = TRY(File::open(staged.file, O_RDONLY));
  TRY(remove_durably(root));
  TRY(make_directories(snapshot_in(root).parent_path()));
  const File snapshot = TRY(File::open(snapshot_in(root), O_WRONLY | O_CREAT | O_EXCL));
  TRY(write_snapshot(call, database, staged.path, at, snapshot));
  TRY(snapshot.sync());
  return sync_directory(snapshot_in(root).parent_path());
}

// Makes the exported folder private. With other owners, or without its ACLs, it could be open to users who
// had no access to the instance.
Status make_private(const Assembled& assembled, Exported& exported) {
  const char* top = assembled.tree.c_str();
  if (::chown(top, ::geteuid(), ::getegid()) != 0 || ::chmod(top, private_directory) != 0)
    return os_error(errno, "cannot set the mode of", top);
  std::vector<Note>& warnings = exported.warnings;
  warnings.insert(warnings.end(), assembled.left_out.begin(), assembled.left_out.end());
  warnings.push_back({exported.dir, "only you may enter it, as some permissions could not be kept"});
  return {};
}

Path key_file_of(const Path& env_file) { return env_file.native() + ".key"; }

Result<Exported> export_from(Call& call, const Key& key, const ExportRequest& request, const StoredCopy& copy,
                             const Path& scratch) {
  const HostName& host = request.host;
  const Round& last = copy.rounds.back();
  const auto [assembled, databases] = TRY(unpack_copy(
      call, {host, TRY(trusted_url(key, copy.lane.store)), copy.rounds, copy.selection, scratch, 0, true}));
  Exported exported{host, request.dir, copy.kind, copy.at, last.bytes, database_paths(last)};
  exported.warnings = TRY(warnings_about(call, last, databases));
  const Path& tree = assembled.tree;
  if (!assembled.left_out.empty()) TRY(make_private(assembled, exported));
  for (const DatabaseFile& database : request.ltx ? databases : std::vector<DatabaseFile>()) {
    if (TRY(DatabaseHead::read(TRY(File::open(database.file, O_RDONLY)))).is_opaque) {
      exported.warnings.push_back(
          {database.path, "it stays a plain file, because Litestream cannot read it"});
    } else {
      TRY(turn_into_replica(call, tree, database, copy.at.value_or(call.now())));
    }
  }

  if (!request.env_file.empty() && copy.carry && copy.carry->env_file) {
    if (copy.carry->env_format) TRY(write_durably(format_file_of(request.env_file), *copy.carry->env_format));
    TRY(write_durably(request.env_file, *copy.carry->env_file));
  } else if (!request.env_file.empty()) {
    exported.warnings.push_back({request.env_file, "it is not written, as this copy has no env file"});
  }
  // The app may have encrypted its data with the key, and no box need have that any more.
  if (!request.env_file.empty() && copy.kind == CopyKind::evicted && copy.carry->minted_key)
    TRY(write_durably(key_file_of(request.env_file), *copy.carry->minted_key));
  ::rmdir(request.dir.c_str());
  TRY(rename_durably(tree, request.dir));
  return exported;
}

Status check_is_free(const ExportRequest& request) {
  const std::optional<struct stat> found = TRY(inspect(request.dir));
  const bool is_empty = found && S_ISDIR(found->st_mode) && TRY(list_directory(request.dir)).empty();
  if (!request.dir.is_absolute() || (found && (!is_empty || !why_not_renamable(request.dir).empty())))
    return failure(Code::conflict, "{} is in use, and an export replaces nothing; name a new folder",
                   request.dir);
  if (request.env_file.empty()) return {};
  for (const Path& file :
       {request.env_file, format_file_of(request.env_file), key_file_of(request.env_file)}) {
    if (TRY(is_present(file)) || is_within(file, request.dir))
      return failure(Code::conflict, "the env file {} must be new, and outside the exported folder", file);
  }
  return {};
}

// Builds the export in a scratch folder and renames it, so that it appears whole or not at all.
Result<Exported> export_instance(Call& call, const ExportRequest& request) {
  TRY(check_is_free(request));
  const Key key = TRY(Key::load(call.box().key_file));
  const Path scratch = request.dir.parent_path() / text(".rehome-export-{}", random_hex(4));
  StoredCopy copy = TRY(find_copy(call, key, request));
  TRY(make_directories(request.dir.parent_path(), 0755));
  for (int attempt = 1;; ++attempt) {
    Result<Exported> exported = export_from(call, key, request, copy, scratch);
    TRY(remove_durably(scratch));
    if (!failed_with(exported, Code::corrupt) || attempt == tries) return exported;
    const LaneId read = std::exchange(copy, TRY(find_copy(call, key, request))).lane.id;
    if (copy.lane.id == read) return exported;
  }
}

sdk::Plugin describe() {
  using namespace hooks;
  Provider provider("exporter");
  provider.provide(export_copy, export_instance,
                   {store_get, store_list, replica_apply, replica_digest, replica_verify, archive_apply,
                    archive_assemble, archive_digest});
  return provider.plugin();
}

}  // namespace
}  // namespace rehome::exporting

REHOME_EXPORT_PLUGIN(rehome::exporting::describe)
