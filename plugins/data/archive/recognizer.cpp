#include "plugins/data/archive/recognizer.h"

#include "plugins/data/archive/paths.h"

namespace rehome::archiving {
namespace {

// Keeps "app.db" and "*.vault", but not "*" or "data/*", which say nothing about a file's name.
std::vector<std::string> globs_that_name_files(std::vector<std::string> globs) {
  std::erase_if(globs, [](const std::string& glob) {
    return name_part(glob).find_first_not_of("*?") == std::string_view::npos;
  });
  return globs;
}

}  // namespace

std::set<std::string> HeaderlessDatabases::in(const Path& top) {
  const Lock lock(mutex_);
  const auto found = paths_.find(top);
  return found != paths_.end() ? found->second : std::set<std::string>();
}

void HeaderlessDatabases::add(const Path& top, const std::string& path) {
  const Lock lock(mutex_);
  paths_[top].insert(path);
}

void HeaderlessDatabases::remove(const Path& top, const std::string& path) {
  const Lock lock(mutex_);
  paths_[top].erase(path);
  if (paths_[top].empty()) paths_.erase(top);
}

DatabaseRecognizer::DatabaseRecognizer(HeaderlessDatabases& seen, Path top, const Selection& selection,
                                       const std::vector<Path>& known)
    : seen_(seen),
      top_(std::move(top)),
      wanted_(selection.databases),
      named_(globs_that_name_files(selection.databases)),
      known_(seen.in(top_)) {
  known_.insert(known.begin(), known.end());
}

bool DatabaseRecognizer::is_expected(const std::string& path) const {
  return known_.contains(path) || has_database_extension(path) || named_.matches(path);
}

Result<bool> DatabaseRecognizer::is_database(const WalkEntry& found, const File& file) const {
  const DatabaseHead head = TRY(DatabaseHead::read(file));
  if (head.has_header || !head.is_opaque) return head.has_header;
  if (!TRY(is_sqlite_database(file, found.location.directory, found.location.name, is_expected(found.path))))
    return false;
  seen_.add(top_, found.path);
  return true;
}

Result<bool> DatabaseRecognizer::is_sidecar_of_headerless(const WalkEntry& found, const File& file) const {
  const std::optional<std::string> path = database_beside(found.path, false);
  if (!path || !is_wanted(*path) || !has_sidecar_magic(file)) return false;
  const WalkEntry owner{.path = *path, .location = {found.location.directory, std::string(name_part(*path))}};
  // The file may be excluded and unreadable.
  const std::optional<OpenFile> opened = open_found(top_, owner).value_or(std::nullopt);
  // The sidecar may be deleted by now, so it is not looked for again.
  if (!opened || TRY(DatabaseHead::read(opened->file)).has_header ||
      !TRY(is_sqlite_database(opened->file, owner.location.directory, owner.location.name, true)))
    return false;
  seen_.add(top_, *path);
  return true;
}

void DatabaseRecognizer::forget_all_but(const std::set<std::string>& databases) const {
  for (const std::string& path : known_) {
    if (!databases.contains(path)) seen_.remove(top_, path);
  }
}

Result<bool> DatabaseListCheck::finds_plain(const WalkEntry& found, const File& file) {
  // If the file has several names, another one may match the patterns.
  const bool may_be_wanted = found.status.st_nlink > 1 || recognizer_.is_wanted(found.path);
  if (!(may_be_wanted && TRY(recognizer_.is_database(found, file))) &&
      !TRY(recognizer_.is_sidecar_of_headerless(found, file)))
    return true;
  has_doubt_ = true;
  return false;
}

Status DatabaseListCheck::count(const WalkEntry& found, const Entry& entry) {
  // Which of a database's names counts as the database depends on their sidecars, so a survey must decide.
  if (entry.kind == Kind::link && scope_.databases.contains(entry.target)) has_doubt_ = true;
  if (entry.kind != Kind::database) return {};
  const std::optional<OpenFile> opened = TRY(open_found(scope_.top, found));
  if (opened && TRY(recognizer_.is_database(found, opened->file))) ++databases_;
  return {};
}

}  // namespace rehome::archiving
