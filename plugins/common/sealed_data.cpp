#include "plugins/common/sealed_data.h"

namespace rehome {

std::vector<Path> database_paths(const Round& round) {
  std::vector<Path> paths;
  paths.reserve(round.databases.size());
  for (const Database& database : round.databases) paths.push_back(database.path);
  return paths;
}

std::vector<DatabaseFile> databases_in(const Path& dir, const std::vector<Path>& paths) {
  std::vector<DatabaseFile> files;
  files.reserve(paths.size());
  for (const Path& path : paths) files.push_back({path, dir / path});
  return files;
}

std::string stamp_of(const std::vector<DatabaseFile>& databases) {
  Sha256 stamp;
  const auto add = [&](const Path& file) {
    const std::optional<struct stat> found = inspect(file).value_or(std::nullopt);
    if (!found || !S_ISREG(found->st_mode)) return false;
    stamp.update(text("{} {} {}.{} {}.{}\n", found->st_ino, found->st_size, found->st_mtim.tv_sec,
                      found->st_mtim.tv_nsec, found->st_ctim.tv_sec, found->st_ctim.tv_nsec));
    return true;
  };
  for (const DatabaseFile& database : databases) {
    if (!add(database.file)) return "";
    add(database.file.native() + "-wal");
  }
  return stamp.finish().str();
}

Result<bool> have_digests_of(Context& context, const HostName& host, const Round& round,
                             const std::vector<DatabaseFile>& databases) {
  const Digests found = TRY(context.call(hooks::replica_digest, {host, databases}));
  std::map<Path, Digest> read;
  for (size_t i = 0; i < found.digests.size(); ++i) read[databases.at(i).path] = found.digests[i];
  std::map<Path, Digest> expected;
  for (const Database& database : round.databases) expected[database.path] = database.digest;
  return read == expected;
}

Result<bool> has_files_of(Context& context, const HostName& host, const Round& round, const Path& dir,
                          const Selection& selection, const Path& cache) {
  TRY(make_directories(cache.parent_path()));
  const Result<TreeDigest> found =
      context.call(hooks::archive_digest, {host, dir, selection, database_paths(round), cache});
  // What the archive would refuse to send cannot be what it sent.
  if (!found && found.error().outcome == Outcome::fail) return false;
  return TRY(found).digest == round.files;
}

}  // namespace rehome
