#include "plugins/lib/runtime/inside_use.h"

#include <algorithm>

#include "plugins/lib/process/open_files.h"
#include "plugins/lib/runtime/listening.h"
#include "plugins/lib/runtime/path_kinds.h"
#include "sdk/internal/box/patterns.h"

namespace rehome::runtime {
namespace {

bool has(const std::vector<UsedDatabase>& databases, const Path& path) {
  return std::ranges::find(databases, path, &UsedDatabase::path) != databases.end();
}

// A new descriptor takes the lowest free number. So a file with a lower one than the listener's was, as a
// rule, opened first. That also tells of a service which was started before rehome knew it.
Result<std::set<Path>> opened_before_listening(const DataDirectory& directory,
                                               const std::vector<Process>& members,
                                               const std::vector<UsedDatabase>& databases) {
  std::set<Path> early;
  for (const Process& process : members) {
    const std::vector<Descriptor> descriptors =
        TRY(descriptors_of(process)).value_or(std::vector<Descriptor>());
    const std::string root = directory.root_of(process);
    std::map<int64_t, Path> open;
    for (const Descriptor& each : descriptors) {
      const std::optional<std::string> inside = directory.below(each.target, root);
      if (inside && has(databases, *inside)) open[each.number] = *inside;
    }
    if (open.empty()) continue;
    const std::optional<int64_t> listener = TRY(first_listener(process));
    for (const auto& [number, path] : open) {
      if (number < listener) early.insert(path);
    }
  }
  return early;
}

}  // namespace

Result<std::vector<UsedDatabase>> databases_in_use(const Instance& instance, const DataDirectory& directory,
                                                   const std::vector<Process>& members,
                                                   const std::set<Path>& touched) {
  std::map<Path, bool> is_open;
  for (const Path& path : touched) is_open[path] = false;
  for (const Process& process : members) {
    const std::string root = directory.root_of(process);
    for (const Descriptor& each : TRY(descriptors_of(process)).value_or(std::vector<Descriptor>())) {
      if (const std::optional<std::string> inside = directory.below(each.target, root))
        is_open[*inside] = true;
    }
  }
  const Patterns excluded(instance.app.selection.exclude);
  std::vector<UsedDatabase> used;
  for (const auto& [path, stays_open] : is_open) {
    if (!excluded.covers(path.native()) && looks_like_database(directory.path_of(path)))
      used.push_back({.path = path, .stays_open = stays_open});
  }
  return used;
}

Result<std::vector<UsedDatabase>> dated_databases(const Instance& instance, const DataDirectory& directory,
                                                  const std::vector<Process>& members,
                                                  const std::set<Path>& touched, const Usage& usage) {
  std::vector<UsedDatabase> used = TRY(databases_in_use(instance, directory, members, touched));
  const std::set<Path> early = TRY(opened_before_listening(directory, members, used));
  for (UsedDatabase& database : used) {
    const bool was_used_at_start =
        usage.used_at_start && std::ranges::count(*usage.used_at_start, database.path) > 0;
    if (usage.used_at_start && !was_used_at_start) continue;
    if (early.contains(database.path)) {
      database.opened = Opened::before_listening;
    } else if (was_used_at_start && std::ranges::count(usage.opened_on_demand, database.path) == 0) {
      database.opened = Opened::before_healthy;
    }
  }
  return used;
}

DatabaseVerdict judge_databases(const Instance& instance, const std::vector<UsedDatabase>& expected,
                                const std::vector<UsedDatabase>& in_use, bool sees_writes, Time started) {
  const Patterns lazy(instance.app.opens_lazily);
  DatabaseVerdict verdict;
  bool uses_any = false;
  bool needs_any = false;
  for (const UsedDatabase& database : expected) {
    uses_any = uses_any || has(in_use, database.path);
    if (has(in_use, database.path) || lazy.covers(database.path.native())) continue;
    needs_any = true;
    if (database.opened == Opened::before_listening) verdict.ignored.push_back(database.path);
    if (database.opened == Opened::before_healthy && (database.stays_open || sees_writes))
      verdict.awaited.push_back(database.path);
  }
  for (const UsedDatabase& database : in_use) {
    if (needs_any && !uses_any && birth_of(instance.dir / database.path) >= started)
      verdict.instead.push_back(database.path);
  }
  return verdict;
}

}  // namespace rehome::runtime
