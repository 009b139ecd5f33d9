// Two walks: only once the databases are known is it known what is a sidecar, and does not count.
#include <fcntl.h>

#include <algorithm>

#include "plugins/archive/describe.h"
#include "plugins/archive/handlers.h"
#include "plugins/archive/limits.h"
#include "plugins/archive/patterns.h"
#include "plugins/archive/sidecars.h"

namespace rehome::archiving {
namespace {

constexpr std::string_view sqlite_header{"SQLite format 3\0", 16};

// How much the sidecars of one of a database's names matter.
enum class Sidecars { none, idle, with_data };

Sidecars sidecars_at(const Place& place) {
  Sidecars most = Sidecars::none;
  for (const std::string_view suffix : sidecar_suffixes) {
    struct stat status {};
    const std::string name = place.name + std::string(suffix);
    if (::fstatat(place.directory, name.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0) continue;
    most = std::max(most, suffix != "-shm" && status.st_size > 0 ? Sidecars::with_data : Sidecars::idle);
  }
  return most;
}

Result<bool> has_sqlite_header(const Path& top, const Found& found) {
  if (found.status.st_size < std::ssize(sqlite_header)) return false;
  const std::optional<OpenFile> opened = TRY(open_found(top, found));
  if (!opened) return false;
  std::string header(sqlite_header.size(), '?');
  TRY(opened->file.read_at(0, header));
  return header == sqlite_header;
}

bool is_in_litestream_folder(std::string_view path, const std::set<std::string>& databases) {
  for (path = parent_part(path); !path.empty(); path = parent_part(path)) {
    const std::optional<std::string> database = database_beside(path, true);
    if (database && databases.contains(*database)) return true;
  }
  return false;
}

Result<std::set<std::string>> find_databases(const Context& context, const Scope& scope,
                                             const Patterns& wanted) {
  struct Candidate {
    std::string path;
    Inode inode;
    Sidecars sidecars;
  };
  std::vector<Candidate> candidates;
  TRY(walk(context, scope, [&](const Found& found) -> Status {
    if (found.sort == Sort::file && wanted.covers(found.path) && TRY(has_sqlite_header(scope.top, found))) {
      candidates.push_back({found.path, inode_of(found.status), sidecars_at(found.place)});
    }
    return {};
  }));
  // Litestream's folder has a longer path than its database, which is so decided first.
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

class Surveyor {
 public:
  Surveyor(const Scope& scope, const Selection& selection)
      : scope_(scope), limits_(scope.top, selection), describer_(scope) {}

  Status visit(const Found& found) {
    TRY(limits_.admit(found));
    if (found.stays_behind()) {
      add_note(survey_.notes, found.path, why_it_stays(found));
      return {};
    }
    const std::optional<Entry> entry = TRY(describer_.describe(found));
    if (!entry) return {};
    describer_.keep(found);
    TRY(limits_.admit(*entry));
    if (entry->kind == Kind::symlink) note_symlink(*entry);
    if (entry->kind == Kind::link) note_link(found, *entry);
    if (entry->kind == Kind::database) survey_.databases.emplace_back(found.path);
    const int64_t bytes = TRY(bytes_of(found, entry->kind));
    return limits_.admit(found.path, bytes);
  }

  Survey finish() {
    std::sort(survey_.databases.begin(), survey_.databases.end(),
              [](const Path& a, const Path& b) { return a.native() < b.native(); });
    survey_.entries = limits_.entries();
    survey_.bytes = limits_.bytes();
    return survey_;
  }

 private:
  // Opening each file also finds those that may not be read, before the app is stopped.
  Result<int64_t> bytes_of(const Found& found, Kind kind) const {
    if (kind == Kind::database) return found.status.st_size;
    if (kind != Kind::file) return 0;
    const std::optional<OpenFile> opened = TRY(open_found(scope_.top, found));
    return opened ? stored_bytes(opened->file, opened->status.st_size) : 0;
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

  void note_link(const Found& found, const Entry& entry) {
    if (scope_.databases.contains(entry.target) && sidecars_at(found.place) == Sidecars::with_data) {
      add_note(
          survey_.notes, entry.path,
          "it is a second name of a database, with a WAL or journal of its own that moves as a plain file");
    }
  }

  const Scope& scope_;
  Limits limits_;
  Describer describer_;
  Survey survey_;
};

}  // namespace

Result<Survey> survey(Call& call, const TreeRequest& request) {
  Scope scope{request.dir, request.selection.exclude};
  scope.databases = TRY(find_databases(call, scope, Patterns(request.selection.databases)));
  Surveyor surveyor(scope, request.selection);
  TRY(walk(call, scope, [&](const Found& found) { return surveyor.visit(found); }));
  return surveyor.finish();
}

}  // namespace rehome::archiving
