#include "core/agent/app_checks.h"

#include <unistd.h>

#include <algorithm>
#include <set>

#include "core/protocol/locate.h"
#include "core/protocol/records.h"
#include "sdk/cpp/hooks/runtime.h"
#include "sdk/cpp/hooks/sleep.h"
#include "sdk/internal/box/disk.h"
#include "sdk/internal/box/instance_dir.h"
#include "sdk/internal/box/instance_user.h"
#include "sdk/internal/box/rows.h"
#include "sdk/internal/box/sleep_note.h"
#include "sdk/internal/os/process.h"
#include "sdk/internal/os/system_info.h"
#include "sdk/internal/os/xattrs.h"

namespace rehome {
namespace {

using InstancesByApp = std::map<AppName, std::vector<Instance>>;

// Returns this box's instances. Nothing runs for those that sleep, so one of each app stands for them all.
InstancesByApp local_instances_to_check(Task& task) {
  const Config& config = task.wiring().config();
  const std::vector<std::string> notes =
      list_directory(sleep_notes(Disk(config.box.data_dir))).value_or(std::vector<std::string>());
  const std::set<std::string_view> asleep(notes.begin(), notes.end());
  InstancesByApp instances;
  // Other checks report a registry that cannot be read.
  static_cast<void>(for_each_row(task, [&](const Row& row) {
    std::vector<Instance>& of_app = instances[row.app];
    if (of_app.empty() || !asleep.contains(row.host.str()))
      of_app.push_back(locate_instance(config, row.host, row.app, row));
  }));
  return instances;
}

// Returns one instance of the app that could move here, if there is any.
std::vector<Instance> foreign_instance_to_check(Task& task, const App& app) {
  for (const Record& record : read_instances(task).value_or(std::vector<Record>())) {
    if (record.app != app.name) continue;
    Instance instance = locate_instance(task.wiring().config(), record.host, record.app, std::nullopt);
    instance.port = app.ports.first;
    return {instance};
  }
  return {};
}

Result<User> user_to_check(const App& app) {
  return app.user_per_instance ? sample_instance_user() : find_user(app.user);
}

// Appends the runtime's warnings about the app's `limits` and `user: per-instance`.
void check_isolation(Task& task, const App& app, std::vector<Instance> instances,
                     std::vector<std::string>& warnings) {
  if (!app.user_per_instance && !app.limits) return;
  if (is_service(task.wiring(), app.name)) {
    warnings.push_back(
        text("app {} has `limits` or `user: per-instance`, which only runtime-process is known "
             "to apply, and this box wires another runtime",
             app.name));
    return;
  }
  if (instances.empty())
    instances.push_back(
        Disk(task.wiring().config().box.data_dir).locate(*HostName::parse("none.invalid"), app));
  for (const Instance& instance : instances) {
    const Result<std::vector<std::string>> found = warnings_of_runtime(task, instance);
    for (const std::string& warning : found ? *found : std::vector{found.error().str()}) {
      if (std::ranges::count(warnings, warning) == 0) warnings.push_back(warning);
    }
  }
}

std::string guard_advice(const Config& config, const Instance& instance, const std::string& why) {
  std::error_code unknown;
  const Path program =
      replace_all(std::filesystem::read_symlink("/proc/self/exe", unknown), " (deleted)", "");
  const Path file = std::filesystem::absolute(config.file, unknown);
  return text(
      "the guard of {0} is missing ({1}), so after a reboot it could run on two boxes; under systemd, write "
      "the "
      "lines `[Service]` and `ExecCondition=+/usr/bin/env -i HOME=/root {2} guard {0}{3}` to "
      "/etc/systemd/system/{4}.service.d/rehome.conf and run `systemctl daemon-reload`; under Docker, write "
      "`restart: \"no\"`; in its runtime's `config`, `guarded` must then exit with 0, as `guarded: [sh, -c, "
      "\"systemctl show --property=ExecCondition {{app}}.service | grep -qF ' guard {{host}} '\"]` does, or "
      "else give it `fence` and `unfence` commands",
      instance.host, why, program, file == "/etc/rehome/rehome.yaml" ? "" : " --config " + file.native(),
      instance.app.name);
}

std::vector<std::string> warnings_in(RuntimeWarnings found) {
  if (!found.unguarded.empty()) found.warnings.push_back(found.unguarded + ", or else no move is allowed");
  return found.warnings;
}

// Returns the first of `path` and the directories above it that `user` may not execute or pass through, or
// else an empty path. What does not exist yet is no obstacle.
Path first_closed_to(const User& user, const Path& path) {
  // The agent finds out about its own rights by trying.
  if (user.uid == 0 || user.uid == ::geteuid()) return {};
  const std::vector<gid_t> own = groups_of(user);
  const std::vector<int64_t> groups(own.begin(), own.end());
  std::error_code absent;
  for (const Path& spelling : {path, std::filesystem::weakly_canonical(path, absent)}) {
    Path so_far;
    for (const Path& name : spelling) {
      Path real = std::filesystem::canonical(so_far /= name, absent);
      if (!absent && !allows_access(user.uid, groups, real, ACL_EXECUTE)) return real;
    }
  }
  return {};
}

// Returns why `user` could not run `program`, or an empty string. `what` names it in that sentence. A program
// in the instance's own directory, or on a PATH that the app sets, cannot be looked up, and passes.
std::string problem_with_program(const App& app, const User& user, const std::string& program,
                                 const std::string& what, bool is_interpreter = false) {
  const auto is_installed = [](const Path& file) { return ::access(file.c_str(), X_OK) == 0; };
  if (program.empty() || program.find('{') != std::string::npos) return "";
  Path file = program;
  if (program.find('/') == std::string::npos) {
    const char* path = std::getenv("PATH");
    if (path == nullptr || app.env.contains("PATH") || app.box_env.contains("PATH")) return "";
    std::vector<Path> found;
    for (const std::string_view folder : split(path, ':')) {
      if (is_installed(Path(folder) / program)) found.push_back(Path(folder) / program);
    }
    if (found.empty())
      return text("its {} {} is not on the agent's PATH there; give its full path, or PATH under `env`", what,
                  program);
    // The search at the start passes over a program that the user may not run.
    const auto usable =
        std::ranges::find_if(found, [&](const Path& each) { return first_closed_to(user, each).empty(); });
    file = usable != found.end() ? *usable : found.front();
  }
  if (file.is_relative()) return "";
  if (!is_installed(file)) return text("its {} {} is not installed there", what, program);
  if (const Path closed = first_closed_to(user, file); !closed.empty())
    return text("the user {} cannot execute its {} {} there; check the mode of {}", user.name, what, program,
                closed);
  for (const std::string& next : is_interpreter ? std::vector<std::string>() : interpreters_of(file)) {
    std::string problem = problem_with_program(app, user, next, what + "'s interpreter", true);
    if (!problem.empty()) return problem;
  }
  return "";
}

}  // namespace

bool is_service(const Wiring& wiring, const AppName& app) {
  const auto known = wiring.config().apps.find(app.str());
  if (known == wiring.config().apps.end() || !wiring.is_wired(hooks::runtime_check.name)) return false;
  const std::vector<std::string>& usual = wiring.binding(hooks::runtime_check.name)->plugins;
  return !known->second.runtime.empty() || (!usual.empty() && usual.front() != "runtime-process");
}

bool is_provided_for(Task& task, const App& app, const HookInfo& hook) {
  return task.is_wired(hook) &&
         (app.runtime.empty() || task.wiring().plugin(app.runtime).provided(hook.name) != nullptr);
}

Result<RuntimeWarnings> check_runtime(Task& task, const Instance& instance) {
  if (!is_provided_for(task, instance.app, hooks::runtime_check)) return RuntimeWarnings();
  RuntimeWarnings found = TRY(task.call(hooks::runtime_check, {instance}));
  if (!found.unguarded.empty())
    found.unguarded = guard_advice(task.wiring().config(), instance, found.unguarded);
  return found;
}

Status require_guard(Task& task, const Instance& instance) {
  const std::string advice = TRY(check_runtime(task, instance)).unguarded;
  return advice.empty() ? Status() : failure(Code::forbidden, "{}", advice);
}

Result<std::vector<std::string>> warnings_of_runtime(Task& task, const Instance& instance) {
  return check_runtime(task, instance).map(warnings_in);
}

void check_runtimes(Task& task, Problems& problems, std::vector<std::string>& warnings) {
  InstancesByApp local = local_instances_to_check(task);
  for (const auto& [name, app] : task.wiring().config().apps) {
    if (app.sleep && !task.is_wired(hooks::route_doze)) {
      warnings.push_back(
          text("app {} has `sleep`, but its instances stay awake, since `route.doze` is off and "
               "no request could wake them; set up the edge, with `route: edge` under `hooks`",
               name));
    }
    std::vector<Instance>& instances = local[app.name];
    if (app.runtime.empty()) {
      check_isolation(task, app, std::move(instances), warnings);
      continue;
    }
    if (instances.empty()) instances = foreign_instance_to_check(task, app);
    for (const Instance& instance : instances) {
      const Result<RuntimeWarnings> found = check_runtime(task, instance);
      if (found) std::ranges::copy(warnings_in(*found), std::back_inserter(warnings));
      const std::string problem = found ? found->cannot_start : found.error().str();
      if (!problem.empty()) problems.push_back(text("this box cannot run {}: {}", instance.host, problem));
    }
  }
}

std::string problem_with(const App& app) {
  const Result<User> user = user_to_check(app);
  if (!user && !app.user.empty()) {
    return text("its {} {} does not exist there; create it",
                app.user.find(':') == std::string::npos ? "user" : "user or group", app.user);
  }
  if (user && user->uid != ::geteuid() && ::geteuid() != 0) {
    return text("only an agent that runs as root can run it as user {}", app.user);
  }
  for (const auto& [command, what] :
       {std::pair{&app.command, "program"}, {&app.health.command, "health command"}}) {
    if (command->empty()) continue;
    std::string problem = problem_with_program(app, user.value_or(User()), command->front(), what);
    if (!problem.empty()) return problem;
  }
  if (app.dir.empty()) return "";
  const std::string why = why_no_landing(resolve_last_symlink(app.dir));
  return why.empty() ? "" : text("nothing can land at {}, as {}", app.dir, why);
}

Status require_runnable(const Instance& instance) {
  const App& app = instance.app;
  if (!app.is_known())
    return failure(Code::invalid, "the target does not know app {}; add it to `apps` there", app.name);
  std::string problem = problem_with(app);
  if (problem.empty() && !app.command.empty()) {
    const User user = user_to_check(app).value_or(User());
    if (const Path closed = first_closed_to(user, instance.dir.parent_path()); !closed.empty())
      problem =
          text("the user {} cannot enter {} there; check the mode of {}", user.name, instance.dir, closed);
  }
  return problem.empty() ? Status()
                         : failure(Code::invalid, "the target cannot run app {}: {}", app.name, problem);
}

}  // namespace rehome
