// archive.survey. Sidecars do not count towards the limits, and which files are sidecars is known only once
// the databases are. So a survey takes two walks, unless the databases turn out to be the same as in the last
// survey.
#include <fcntl.h>

#include <algorithm>

#include "plugins/data/archive/entry_reader.h"
#include "plugins/data/archive/handlers.h"
#include "plugins/data/archive/limits.h"
#include "plugins/data/archive/paths.h"
#include "plugins/data/archive/permissions.h"
#include "plugins/data/archive/plugin_state.h"
#include "plugins/data/archive/settled.h"

namespace rehome::archiving {
namespace {

// What sidecars a name has. Of several hard links to a database, the one that ranks highest here counts as
// the database.
enum class Sidecars { none, idle, with_data };

Sidecars sidecars_at(const NameInDir& location) {
  Sidecars most = Sidecars::none;
  for (const std::string_view suffix : sidecar_suffixes) {
    struct stat status {};
    const std::string name = location.name + std::string(suffix);
    if (::fstatat(location.directory, name.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0) continue;
    most = std::max(most, suffix != "-shm" && status.st_size > 0 ? Sidecars::with_data : Sidecars::idle);
  }
  return most;
}

bool is_in_litestream_folder(std::string_view path, const std::set<std::string>& databases) {
  for (path = parent_part(path); !path.empty(); path = parent_part(path)) {
    const std::optional<std::string> database = database_beside(path, true);
    if (database && databases.contains(*database)) return true;
  }
  return false;
}

// One name of a file that is a database and matches the app's `databases` patterns.
struct Candidate {
  std::string path;
  Inode inode;
  Sidecars sidecars;
};

Candidate candidate_at(const WalkEntry& found) {
  return {found.path, inode_of(found.status), sidecars_at(found.location)};
}

std::set<std::string> databases_among(std::vector<Candidate> candidates) {
  // Litestream's directory has a longer path than its database, so sorting by length decides the database
  // first.
  std::stable_sort(candidates.begin(), candidates.end(),
                   [](const Candidate& a, const Candidate& b) { return a.path.size() < b.path.size(); });
  std::set<std::string> databases;
  std::map<Inode, const Candidate*> chosen;
  for (const Candidate& candidate : candidates) {
    const Candidate*& rival = chosen[candidate.inode];
    if (is_in_litestream_folder(candidate.path, databases) ||
        (rival && rival->sidecars >= candidate.sidecars))
      continue;
    if (rival) databases.erase(rival->path);
    databases.insert(candidate.path);
    rival = &candidate;
  }
  return databases;
}

Result<std::set<std::string>> find_databases(const Context& context, const TreeRequest& request,
                                             const DatabaseRecognizer& recognizer) {
  std::vector<Candidate> candidates;
  TRY(walk(context, {request.dir, request.selection.exclude}, [&](const WalkEntry& found) -> Status {
    if (found.type != EntryType::file || found.status.st_size < std::ssize(sqlite_header) ||
        !recognizer.is_wanted(found.path))
      return {};
    const std::optional<OpenFile> opened = TRY(open_found(request.dir, found));
    if (opened && TRY(recognizer.is_database(found, opened->file))) candidates.push_back(candidate_at(found));
    return {};
  }));
  return databases_among(std::move(candidates));
}

// One walk that assumes the databases of an earlier cache. It moves the entries that are still valid into a
// new cache.
class Surveyor {
 public:
  Surveyor(const TreeRequest& request, const DatabaseRecognizer& recognizer, SurveyCache earlier,
           int unremembered_files)
      : scope_{request.dir, request.selection.exclude, earlier.databases},
        recognizer_(recognizer),
        limits_(request.dir, request.selection),
        entry_reader_(scope_),
        earlier_(std::move(earlier)),
        unremembered_files_(unremembered_files) {}

  Status run(const Context& context) {
    return walk(context, scope_, [&](const WalkEntry& found) { return visit(found); });
  }

  bool confirms_databases() const { return databases_among(candidates_) == scope_.databases; }
  SurveyCache take_cache() { return {scope_.databases, std::move(files_)}; }

  Survey finish() {
    std::sort(survey_.databases.begin(), survey_.databases.end(),
              [](const Path& a, const Path& b) { return a.native() < b.native(); });
    survey_.entries = limits_.entries();
    survey_.bytes = limits_.bytes();
    survey_.permissions = examples_.take();
    return survey_;
  }

 private:
  Status visit(const WalkEntry& found) {
    TRY(limits_.admit(found));
    if (found.stays_behind()) {
      note_left_behind(survey_.notes, found);
      return {};
    }
    const SurveyedFile* known = find_cached(found);
    if (known && !known->has_xattrs && examples_.has_like(found.status) && !entry_reader_.is_link(found))
      return count(found, Kind::file, *known, true);
    // Reading /proc is slow, so it is done only once a file that is to be remembered has to be opened. It
    // must come before that file is read.
    if (!settled_files_ && found.type == EntryType::file && unremembered_files_-- == 0)
      settled_files_.emplace();
    const std::optional<Entry> entry = TRY(entry_reader_.describe(found));
    if (!entry) return {};
    TRY(limits_.admit(*entry));
    examples_.consider(*entry);
    if (entry->kind == Kind::symlink) note_symlink(*entry);
    if (entry->kind == Kind::link) note_link(found, *entry);
    if (entry->kind == Kind::database) survey_.databases.emplace_back(found.path);
    const SurveyedFile surveyed = known ? *known : TRY(look_into(found, *entry));
    return count(found, entry->kind, surveyed, known != nullptr);
  }

  Result<bool> is_candidate(const WalkEntry& found, const DatabaseHead& head, bool is_cached) const {
    if ((!head.has_header && !head.is_opaque) || !recognizer_.is_wanted(found.path)) return false;
    if (head.has_header) return true;
    // Do not open an unchanged file at every survey only to test for a lock.
    if (is_cached && !recognizer_.is_expected(found.path) && sidecars_at(found.location) == Sidecars::none)
      return false;
    const std::optional<OpenFile> opened = TRY(open_found(scope_.top, found));
    return opened && TRY(recognizer_.is_database(found, opened->file));
  }

  Status count(const WalkEntry& found, Kind kind, const SurveyedFile& surveyed, bool is_cached) {
    entry_reader_.keep(found);
    if (TRY(is_candidate(found, surveyed.head, is_cached))) candidates_.push_back(candidate_at(found));
    if (kind == Kind::database) return limits_.admit(found.path, found.status.st_size);
    return limits_.admit(found.path, kind == Kind::file ? surveyed.stored : 0);
  }

  const SurveyedFile* find_cached(const WalkEntry& found) {
    if (found.type != EntryType::file || !found.has_reliable_times) return nullptr;
    auto earlier = earlier_.files.extract(inode_of(found.status));
    if (earlier && earlier.mapped().matches(found.status) && has_room()) {
      return &files_.insert(std::move(earlier)).position->second;
    }
    const auto under_another_name = files_.find(inode_of(found.status));
    const bool holds = under_another_name != files_.end() && under_another_name->second.matches(found.status);
    return holds ? &under_another_name->second : nullptr;
  }

  bool has_room() const { return files_.size() < SurveyCache::max_files; }

  // Opening each file also finds the unreadable ones before the app is stopped.
  Result<SurveyedFile> look_into(const WalkEntry& found, const Entry& entry) {
    if (found.type != EntryType::file && found.type != EntryType::database) return SurveyedFile();
    const std::optional<OpenFile> opened = TRY(open_found(scope_.top, found));
    if (!opened) return SurveyedFile();
    const struct stat& status = opened->status;
    SurveyedFile surveyed{file_time_of(status.st_ctim), file_time_of(status.st_mtim), status.st_size};
    surveyed.head = TRY(DatabaseHead::read(opened->file));
    if (entry.kind != Kind::file) return surveyed;
    surveyed.has_xattrs = !entry.xattrs.empty();
    surveyed.stored = TRY(stored_bytes(opened->file, status.st_size));
    if (settled_files_ && settled_files_->is_settled(status) && surveyed.matches(found.status) &&
        has_room()) {
      files_.insert_or_assign(inode_of(status), surveyed);
    }
    return surveyed;
  }

  bool is_inside(const Path& absolute) const {
    std::error_code ignored;
    const Path real_top = std::filesystem::weakly_canonical(scope_.top, ignored);
    return !leads_up(std::filesystem::weakly_canonical(absolute, ignored).lexically_relative(real_top));
  }

  static bool leads_up(const Path& relative) { return relative.empty() || *relative.begin() == ".."; }

  void note_symlink(const Entry& entry) {
    const Path target = entry.target;
    if (target.is_absolute() && is_inside(target)) {
      add_note(
          survey_.notes, entry.path,
          "it is a symlink with an absolute path, which holds only where the directory has the same place");
    } else if (target.is_absolute() || leads_up((parent_part(entry.path) / target).lexically_normal())) {
      add_note(survey_.notes, entry.path,
               "it is a symlink out of the directory: the link moves, and what it points to stays behind");
    }
  }

  void note_link(const WalkEntry& found, const Entry& entry) {
    if (scope_.databases.contains(entry.target) && sidecars_at(found.location) == Sidecars::with_data) {
      add_note(
          survey_.notes, entry.path,
          "it is a second name of a database, with a WAL or journal of its own that moves as a plain file");
    }
  }

  WalkScope scope_;
  const DatabaseRecognizer& recognizer_;
  TreeLimits limits_;
  EntryReader entry_reader_;
  SurveyCache earlier_;
  std::map<Inode, SurveyedFile> files_;
  int unremembered_files_;  // How many more files are opened before any is remembered.
  std::optional<SettledFiles> settled_files_;
  std::vector<Candidate> candidates_;
  PermissionExamples examples_;
  Survey survey_;
};

}  // namespace

std::optional<SurveyCache> SurveyCaches::take(const Path& directory) {
  const Lock lock(mutex_);
  for (auto each = latest_first_.begin(); each != latest_first_.end(); ++each) {
    if (each->first != directory) continue;
    SurveyCache cache = std::move(each->second);
    latest_first_.erase(each);
    return cache;
  }
  return std::nullopt;
}

void SurveyCaches::keep(const Path& directory, SurveyCache cache) {
  constexpr size_t max_directories = 16;
  const Lock lock(mutex_);
  latest_first_.emplace_front(directory, std::move(cache));
  if (latest_first_.size() > max_directories) is_crowded_ = true;
  size_t files = 0;
  for (const auto& [path, each] : latest_first_) files += each.files.size();
  while (latest_first_.size() > max_directories || files > SurveyCache::max_files) {
    files -= latest_first_.back().second.files.size();
    latest_first_.pop_back();
  }
}

Result<Survey> survey(Call& call, const TreeRequest& request) {
  SurveyCaches& survey_caches = call.state<PluginState>().survey_caches;
  // The agent surveys periodically, so this frees the stat caches of moves that have ended.
  call.state<PluginState>().stat_caches.forget({});
  const auto new_recognizer = [&] {
    return DatabaseRecognizer(call.state<PluginState>().headerless, request.dir, request.selection,
                              request.known_databases);
  };
  const DatabaseRecognizer recognizer = new_recognizer();
  // On a box with many instances a cache is soon evicted, and a few files are not worth the reading of /proc.
  const int unremembered_files = survey_caches.is_crowded() ? 32 : 0;
  std::optional<Surveyor> surveyor;
  SurveyCache cache;
  if (std::optional<SurveyCache> earlier = survey_caches.take(request.dir)) {
    surveyor.emplace(request, recognizer, std::move(*earlier), unremembered_files);
    // If the cached databases are wrong, a refusal may be wrong too, so an error also leads to the two walks.
    if (!surveyor->run(call) || !surveyor->confirms_databases()) {
      cache = surveyor->take_cache();
      surveyor.reset();
    }
  }
  if (!surveyor) {
    // A new recognizer also knows a database whose sidecars the walk above saw only for a moment.
    cache.databases = TRY(find_databases(call, request, new_recognizer()));
    TRY(surveyor.emplace(request, recognizer, std::move(cache), unremembered_files).run(call));
  }
  cache = surveyor->take_cache();
  recognizer.forget_all_but(cache.databases);
  survey_caches.keep(request.dir, std::move(cache));
  return surveyor->finish();
}

}  // namespace rehome::archiving
