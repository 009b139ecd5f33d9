#include "plugins/lib/transfer/sealed_data.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "plugins/lib/sqlite/sqlite_files.h"
#include "sdk/internal/box/disk.h"
#include "sdk/internal/box/instance_dir.h"

namespace rehome {

std::vector<Path> database_paths(const Round& round) {
  std::vector<Path> paths;
  paths.reserve(round.databases.size());
  for (const Database& database : round.databases) paths.push_back(database.path);
  return paths;
}

bool have_same_data(const Round& one, const Round& other) {
  const auto same = [](const Database& a, const Database& b) {
    return a.path == b.path && a.digest == b.digest;
  };
  return one.files == other.files && std::ranges::equal(one.databases, other.databases, same);
}

std::vector<DatabaseFile> databases_in(const Path& dir, const std::vector<Path>& paths) {
  std::vector<DatabaseFile> files;
  files.reserve(paths.size());
  for (const Path& path : paths) files.push_back({path, dir / path});
  return files;
}

std::string stamp_of(const std::vector<DatabaseFile>& databases, bool sees_links) {
  Sha256 stamp;
  const auto add = [&](const Path& file) {
    const std::optional<struct stat> found = inspect(file).value_or(std::nullopt);
    if (!found || !S_ISREG(found->st_mode)) return false;
    const timespec changed = sees_links ? found->st_ctim : timespec{};
    stamp.update(text("{} {} {}.{} {}.{}\n", found->st_ino, found->st_size, found->st_mtim.tv_sec,
                      found->st_mtim.tv_nsec, changed.tv_sec, changed.tv_nsec));
    return true;
  };
  for (const DatabaseFile& database : databases) {
    if (!add(database.file)) return "";
    add(database.file.native() + std::string(wal_suffix));
  }
  return stamp.finish().str();
}

Result<bool> have_digests_of(Context& context, const HostName& host, const Round& round,
                             const std::vector<DatabaseFile>& databases) {
  return are_digests_of(round,
                        {databases, TRY(context.call(hooks::replica_digest, {host, databases})).digests});
}

bool are_digests_of(const Round& round, const DatabaseFiles& found) {
  std::map<Path, Digest> read;
  for (size_t i = 0; i < found.digests.size(); ++i) read[found.databases.at(i).path] = found.digests[i];
  std::map<Path, Digest> expected;
  for (const Database& database : round.databases) expected[database.path] = database.digest;
  return read == expected;
}

Result<bool> has_files_of(Context& context, const HostName& host, const Round& round, const Path& dir,
                          const Selection& selection, const Path& cache, bool in_pause) {
  if (!cache.empty()) TRY(make_directories(cache.parent_path()));
  const Result<TreeDigest> found =
      context.call(hooks::archive_digest, {host, dir, selection, database_paths(round), cache, in_pause});
  // A tree that the archive refuses to send cannot be the one that it sent.
  if (!found && found.error().outcome == Outcome::fail) return false;
  return TRY(found).digest == round.files;
}

Result<std::optional<std::string>> difference_from(Context& context, const Seal& seal, const Path& dir,
                                                   const Path& cache, std::string& checked) {
  if (!TRY(is_in_place(dir))) return "it is gone";
  const Round& round = seal.rounds.back();
  const std::string stamp = stamp_of(databases_in(dir, database_paths(round)));
  for (const Database& database :
       stamp.empty() || stamp != checked ? round.databases : std::vector<Database>()) {
    const std::vector<DatabaseFile> one = databases_in(dir, {database.path});
    if (stamp_of(one).empty()) return text("{} is missing", database.path);
    if (TRY(context.call(hooks::replica_digest, {seal.host, one})).digests != std::vector{database.digest})
      return text("{} has changed", database.path);
  }
  checked = stamp;
  if (TRY(has_files_of(context, seal.host, round, dir, seal.selection, cache))) return std::nullopt;
  return "the sealed databases are the same, so look for the file or folder that changed last";
}

Path audit_cache(const BoxInfo& box, const Move& move) {
  return Disk(box.data_dir).lane_state(move.lane.id) / "audited";
}

bool any_has_journal(const Path& dir, const std::vector<Path>& databases) {
  return std::ranges::any_of(databases, [&](const Path& database) {
    return is_present((dir / database).native() + "-journal").value_or(true);
  });
}

Status sync_stopped(const Path& dir) {
  return TRY(File::open(dir, O_RDONLY | O_DIRECTORY)).sync_file_system();
}

Result<Survey> survey_stopped(Context& context, const Path& dir, const Selection& selection,
                              const std::vector<Path>& known) {
  Survey survey = TRY(context.call(hooks::archive_survey, {dir, selection, known}));
  const bool may_change = any_has_journal(dir, survey.databases);
  TRY(context.call(hooks::replica_checkpoint, {databases_in(dir, survey.databases)}));
  // Rolling a journal back can empty a database or delete a super-journal, which changes the survey.
  return may_change ? context.call(hooks::archive_survey, {dir, selection, survey.databases}) : survey;
}

}  // namespace rehome
