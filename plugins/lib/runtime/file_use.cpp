// Works out which databases an app uses, and whether the app on a target uses those that were moved.
// running_app.h declares the public functions.
#include <algorithm>

#include "plugins/lib/files/file_times.h"
#include "plugins/lib/files/tree_walk.h"
#include "plugins/lib/process/open_files.h"
#include "plugins/lib/process/write_permission.h"
#include "plugins/lib/runtime/file_use_tracker.h"
#include "plugins/lib/runtime/listening.h"
#include "plugins/lib/runtime/outside_use.h"
#include "plugins/lib/runtime/running_app.h"
#include "sdk/cpp/base/encoding.h"
#include "sdk/internal/box/instance_dir.h"
#include "sdk/internal/box/patterns.h"
#include "sdk/internal/os/system_info.h"

namespace rehome::runtime {
namespace {

bool contains_path(const std::vector<UsedDatabase>& databases, const Path& path) {
  return std::ranges::find(databases, path, &UsedDatabase::path) != databases.end();
}

// A new descriptor takes the lowest free number, so a file with a lower number than the listening socket was
// usually opened first. This also works for a service that was started before rehome knew it.
Result<std::set<Path>> opened_before_listening(const InstanceDirMatcher& directory,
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
      if (inside && contains_path(databases, *inside)) open[each.number] = *inside;
    }
    if (open.empty()) continue;
    const std::optional<int64_t> listener = TRY(first_listener(process));
    for (const auto& [number, path] : open) {
      if (number < listener) early.insert(path);
    }
  }
  return early;
}

// Returns the databases in the directory that `members` have open, and those among `touched`. Each is marked
// `on_demand`. It opens files, so call it inside `with_own_descriptors`.
Result<std::vector<UsedDatabase>> databases_in_use(const Instance& instance,
                                                   const InstanceDirMatcher& directory,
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

// Like `databases_in_use`, but also says when the app opens each database, as far as `usage` and the order of
// its descriptors show.
Result<std::vector<UsedDatabase>> databases_with_open_times(const Instance& instance,
                                                            const InstanceDirMatcher& directory,
                                                            const std::vector<Process>& members,
                                                            const std::set<Path>& touched,
                                                            const Usage& usage) {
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

// How the app on a target treats the databases that it used on the source.
struct DatabaseVerdict {
  std::vector<Path> ignored;  // Not in use, though on the source it opened them before it listened.
  // Not in use. On the source they were open by the first good health check, which a client may have caused.
  std::vector<Path> awaited;
  std::vector<Path> instead;  // New databases that it uses while it uses none of the moved ones.
};

// `sees_writes` is false if only descriptors show what the app uses. A database that was created after
// `started` counts as new.
DatabaseVerdict judge_databases(const Instance& instance, const std::vector<UsedDatabase>& expected,
                                const std::vector<UsedDatabase>& in_use, bool sees_writes, Time started) {
  const Patterns lazy(instance.app.opens_lazily);
  DatabaseVerdict verdict;
  bool uses_any = false;
  bool needs_any = false;
  for (const UsedDatabase& database : expected) {
    uses_any = uses_any || contains_path(in_use, database.path);
    if (contains_path(in_use, database.path) || lazy.covers(database.path.native())) continue;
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

constexpr Duration sampling_time = 500ms;
// If the app opened a database before listening on the source, it has this long after listening to open it
// here.
constexpr Duration opening_allowance = 2s;

void remember_on_demand(Usage& usage, const std::vector<UsedDatabase>& databases) {
  for (const UsedDatabase& each : databases) {
    if (each.opened == Opened::on_demand && std::ranges::count(usage.opened_on_demand, each.path) == 0)
      usage.opened_on_demand.push_back(each.path);
  }
}

// A database that the app has created and closed again says nothing about its next start.
void remember_start(Usage& usage, const Instance& instance, const std::vector<UsedDatabase>& in_use,
                    Time started) {
  usage.used_at_start.emplace();
  for (const UsedDatabase& each : in_use) {
    if (each.stays_open || birth_of(instance.dir / each.path).value_or(started) < started)
      usage.used_at_start->push_back(each.path);
  }
}

bool uses_any(const std::vector<UsedDatabase>& expected, const std::vector<UsedDatabase>& in_use) {
  return std::ranges::find_first_of(expected, in_use, {}, &UsedDatabase::path, &UsedDatabase::path) !=
         expected.end();
}

// Keeps the list of moved databases until the app has used one, so that later checks can notice it using
// others.
void remember_unused(Usage& usage, const std::vector<UsedDatabase>& moved,
                     const std::vector<UsedDatabase>& in_use, Time first_started) {
  usage.moved = uses_any(moved, in_use) ? std::vector<UsedDatabase>() : moved;
  usage.first_started = usage.moved.empty() ? std::nullopt : std::optional(first_started);
}

// Fails if the directory has no database, because the app's data is then most likely elsewhere. The exception
// is an app whose writes were all tracked, which has shown that it has no database yet.
Status check_has_database(const Instance& instance, const Usage& usage) {
  const App& app = instance.app;
  if (usage.was_heard_from_start || app.selection.databases.empty() || !app.outside.empty()) return {};
  bool has_database = false;
  const Patterns named(app.selection.databases == Selection().databases ? std::vector<std::string>()
                                                                        : app.selection.databases);
  TRY(walk_tree(instance.dir, [&](const Path& path, std::filesystem::file_type type) -> Result<Descend> {
    if (has_database || is_reserved(path.native())) return Descend::no;
    has_database = type == std::filesystem::file_type::regular &&
                   (named.covers(path.native()) || looks_like_database(instance.dir / path));
    return Descend::yes;
  }));
  if (has_database) return {};
  return failure(
      Code::conflict,
      "there is no database in {}, so the app's data may be elsewhere and would stay behind; mend the app's "
      "`dir`, or write `databases: []` if it has none",
      instance.dir);
}

Failure ignores_moved_data(const Instance& instance, const DatabaseVerdict& verdict,
                           const std::vector<UsedDatabase>& expected) {
  std::vector<Path> ignored = verdict.ignored;
  if (ignored.empty()) std::ranges::transform(expected, std::back_inserter(ignored), &UsedDatabase::path);
  return failure(
      Code::invalid,
      "{} does not open the moved database {}{}; point the app's own config at {}, or list it under the "
      "app's `opens_lazily`",
      instance.host, escape_controls(join(ignored)),
      verdict.instead.empty() ? "" : ", and has made a new one, " + escape_controls(join(verdict.instead)),
      instance.dir);
}

}  // namespace

Status observe_app(const Call& call, FileUseTracker& tracker, const Instance& instance,
                   const RunningApp* app) {
  tracker.start_thread();
  if (app == nullptr) return {};
  tracker.observe(instance, TRY(app->run()));
  return check_still_uses_moved_data(call, tracker, instance, *app);
}

Status check_still_uses_moved_data(const Call& call, FileUseTracker& tracker, const Instance& instance,
                                   const RunningApp& app) {
  const HostName& host = instance.host;
  const bool has_done_nothing = tracker.sees_writes_of(host) && tracker.touched_inside(host).empty() &&
                                tracker.outside_databases_of_run(host).empty();
  if (has_done_nothing || tracker.usage_of(instance).moved.empty()) return {};
  return check_databases_of(call, tracker, {instance}, app, Deadline());
}

Result<OutsideDatabases> find_files_used(FileUseTracker& tracker, const Instance& instance,
                                         const RunningApp* app) {
  const InstanceDirMatcher directory = TRY(InstanceDirMatcher::at(instance.dir));
  const auto members = [&] { return app != nullptr ? app->members() : std::vector<Process>(); };
  const Time started = app != nullptr ? start_time_of(TRY(app->run()).roots) : Time::now();
  const Deadline sampling(app == nullptr || tracker.sees_writes_of(instance.host) ? 0ms : sampling_time);
  // The C library may keep a descriptor open after looking up a user, so do that before switching descriptor
  // tables.
  const Result<User> user = find_user(instance.app.user);
  const std::optional<uid_t> uid =
      user && instance.app.runtime.empty() ? std::optional(user->uid) : std::nullopt;
  OutsideDatabases used = TRY(with_own_descriptors([&]() -> Result<OutsideDatabases> {
    OutsideUse outside(instance, directory, started);
    std::vector<Process> processes = TRY(members());
    TRY(outside.add_named_paths(processes, uid));
    outside.add_config_files();
    TRY(outside.add_symlinks());
    TRY(outside.add_descriptors(processes));
    for (int samples = 1; !sampling.passed(); ++samples) {
      constexpr int samples_per_listing = 10;
      if (samples % samples_per_listing == 0) processes = TRY(members());
      TRY(outside.add_descriptors(processes));
      std::this_thread::sleep_for(200us);
    }
    const Usage usage = tracker.usage_of(instance);
    outside.add_observed(usage);
    const std::set<Path> touched = tracker.touched_inside(instance.host);
    // An app that sleeps has shown by its last run where it keeps its data.
    const bool has_run = app != nullptr || (instance.app.sleep && usage.used_at_start);
    if (has_run && outside.databases().empty()) TRY(check_has_database(instance, usage));
    return OutsideDatabases{outside.databases(), outside.others(),
                            TRY(databases_with_open_times(instance, directory, processes, touched, usage)),
                            TRY(identities_of(processes, instance.dir))};
  }));
  tracker.change(instance.host, [&](Usage& usage) {
    if (usage.used_at_start) remember_on_demand(usage, used.inside);
  });
  return used;
}

Status check_databases_of(const Call& call, FileUseTracker& tracker, const ProbeRequest& request,
                          const RunningApp& app, const Deadline& patience) {
  const Instance& instance = request.instance;
  const InstanceDirMatcher directory = TRY(InstanceDirMatcher::at(instance.dir));
  const Time started = start_time_of(TRY(app.run()).roots);
  // A check after the first probe has no databases in its request. It still looks for an app that uses other
  // data, but does not require any database to be open.
  std::vector<UsedDatabase> expected = request.databases;
  const Usage known = tracker.usage_of(instance);
  const Time first_started = known.moved.empty() ? started : known.first_started.value_or(started);
  if (expected.empty()) {
    expected = known.moved;
    for (UsedDatabase& each : expected) each.opened = Opened::on_demand;
  }
  std::optional<Deadline> allowance;
  while (true) {
    const std::vector<Process> members = TRY(app.members());
    tracker.catch_up();
    TRY(check_can_write(instance, members, request.databases));
    OutsideUse outside(instance, directory, started);
    const std::vector<UsedDatabase> in_use =
        TRY(with_own_descriptors([&]() -> Result<std::vector<UsedDatabase>> {
          TRY(outside.add_descriptors(members));
          Result<std::vector<UsedDatabase>> found =
              databases_in_use(instance, directory, members, tracker.touched_inside(instance.host));
          // An outside database that the app opened only briefly blocks a move. It makes the app unhealthy
          // only if the app uses it in place of the moved ones.
          if (found && !expected.empty() && !uses_any(expected, *found))
            outside.add_observed({.outside_databases = tracker.outside_databases_of_run(instance.host)});
          return found;
        }));
    if (!outside.databases().empty()) {
      return failure(
          Code::invalid,
          "{} uses a database outside its directory ({}); point the app at {}, or list the path under "
          "the app's `outside`",
          instance.host, escape_controls(join(outside.databases())), instance.dir);
    }
    const bool sees_writes = tracker.sees_writes_of(instance.host);
    const DatabaseVerdict verdict = judge_databases(instance, expected, in_use, sees_writes, first_started);
    if (!verdict.instead.empty()) return ignores_moved_data(instance, verdict, expected);
    if (verdict.ignored.empty()) {
      if (tracker.take_first_health(instance.host)) {
        tracker.change(instance.host, [&](Usage& usage) {
          remember_start(usage, instance, in_use, started);
          remember_on_demand(usage, request.databases);
        });
      }
      tracker.change(instance.host,
                     [&](Usage& usage) { remember_unused(usage, expected, in_use, first_started); });
      if (verdict.awaited.empty()) return {};
      Failure awaited = ignores_moved_data(instance, {.ignored = verdict.awaited}, request.databases);
      awaited.value().outcome = Outcome::wait;
      awaited.value().code = Code::not_found;
      return awaited;
    }
    // A proxy in front of the app may answer the health check before the app has begun.
    if (!allowance && TRY(has_listener(members))) allowance = Deadline(opening_allowance);
    if (patience.passed() || (allowance && allowance->passed()) || app.await_exit(10ms))
      return ignores_moved_data(instance, verdict, expected);
    TRY(call.check_not_cancelled());
  }
}

}  // namespace rehome::runtime
