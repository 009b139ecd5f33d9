#include "plugins/common/runtime/file_use.h"

#include <algorithm>

#include "plugins/common/own_descriptors.h"
#include "plugins/common/runtime/inside_use.h"
#include "plugins/common/runtime/listening.h"
#include "plugins/common/runtime/outside_use.h"
#include "plugins/common/runtime/path_kinds.h"
#include "sdk/support/encoding.h"
#include "sdk/support/users.h"

namespace rehome::runtime {
namespace {

constexpr Duration sampling_time = 500ms;
// How long an app that listens may still take to open a database which it opened before listening on the
// source.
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

Status observe_app(Observer& observer, const Instance& instance, const RunningApp* app) {
  observer.get_ready();
  if (app != nullptr) observer.observe(instance, TRY(app->run()));
  return {};
}

Result<OutsideDatabases> files_used_by(Observer& observer, const Instance& instance, const RunningApp* app) {
  const DataDirectory directory = TRY(DataDirectory::at(instance.dir));
  const auto members = [&] { return app != nullptr ? app->members() : std::vector<Process>(); };
  const Time started = app != nullptr ? start_time_of(TRY(app->run()).roots) : Time::now();
  const Deadline sampling(app == nullptr || observer.hears(instance.host) ? 0ms : sampling_time);
  // The C library may keep a descriptor from looking a user up, so that is not done on the other thread.
  const Result<User> user = find_user(instance.app.user);
  const std::optional<uid_t> uid =
      user && instance.app.runtime.empty() ? std::optional(user->uid) : std::nullopt;
  OutsideDatabases used = TRY(with_own_descriptors([&]() -> Result<OutsideDatabases> {
    OutsideUse outside(instance, directory, started);
    std::vector<Process> processes = TRY(members());
    TRY(outside.add_named_paths(processes, uid));
    TRY(outside.add_symlinks());
    TRY(outside.add_descriptors(processes));
    for (int looks = 1; !sampling.passed(); ++looks) {
      constexpr int looks_to_a_listing = 10;
      if (looks % looks_to_a_listing == 0) processes = TRY(members());
      TRY(outside.add_descriptors(processes));
      std::this_thread::sleep_for(200us);
    }
    const Usage usage = observer.usage_of(instance);
    outside.add_observed(usage);
    const std::set<Path> touched = observer.touched_inside(instance.host);
    return OutsideDatabases{outside.databases(), outside.others(),
                            TRY(dated_databases(instance, directory, processes, touched, usage))};
  }));
  observer.change(instance.host, [&](Usage& usage) {
    if (usage.used_at_start) remember_on_demand(usage, used.inside);
  });
  return used;
}

Status check_databases_of(const Call& call, Observer& observer, const ProbeRequest& request,
                          const RunningApp& app, const Deadline& patience) {
  const Instance& instance = request.instance;
  const DataDirectory directory = TRY(DataDirectory::at(instance.dir));
  const Time started = start_time_of(TRY(app.run()).roots);
  std::optional<Deadline> allowance;
  while (true) {
    const std::vector<Process> members = TRY(app.members());
    OutsideUse outside(instance, directory, started);
    const std::vector<UsedDatabase> in_use =
        TRY(with_own_descriptors([&]() -> Result<std::vector<UsedDatabase>> {
          TRY(outside.add_descriptors(members));
          // What an earlier run did blocks a move, but says nothing about this run's health.
          outside.add_observed({.outside_databases = observer.outside_databases_of_run(instance.host)});
          return databases_in_use(instance, directory, members, observer.touched_inside(instance.host));
        }));
    if (!outside.databases().empty()) {
      return failure(
          Code::invalid,
          "{} uses a database outside its directory ({}); point the app at {}, or list the path under "
          "the app's `outside`",
          instance.host, escape_controls(join(outside.databases())), instance.dir);
    }
    const DatabaseVerdict verdict =
        judge_databases(instance, request.databases, in_use, observer.hears(instance.host), started);
    if (!verdict.instead.empty()) return ignores_moved_data(instance, verdict, request.databases);
    if (verdict.ignored.empty()) {
      if (observer.take_first_health(instance.host)) {
        observer.change(instance.host, [&](Usage& usage) {
          remember_start(usage, instance, in_use, started);
          remember_on_demand(usage, request.databases);
        });
      }
      if (verdict.awaited.empty()) return {};
      Failure awaited = ignores_moved_data(instance, {.ignored = verdict.awaited}, request.databases);
      awaited.value().outcome = Outcome::wait;
      awaited.value().code = Code::not_found;
      return awaited;
    }
    // A proxy in front of the app may answer the health check before the app has begun.
    if (!allowance && TRY(has_listener(members))) allowance = Deadline(opening_allowance);
    if (patience.passed() || (allowance && allowance->passed()) || app.await_exit(10ms))
      return ignores_moved_data(instance, verdict, request.databases);
    TRY(call.carry_on());
  }
}

}  // namespace rehome::runtime
