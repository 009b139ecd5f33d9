#include "core/agent/current_wiring.h"

#include <algorithm>
#include <set>

#include "core/agent/app_checks.h"
#include "core/agent/deployment.h"
#include "core/host/arming.h"
#include "core/host/outline.h"
#include "core/protocol/locate.h"
#include "sdk/cpp/hooks/registry.h"
#include "sdk/cpp/hooks/roles.h"
#include "sdk/cpp/hooks/runtime.h"
#include "sdk/cpp/hooks/store.h"

namespace rehome {
namespace {

// Refuses changes to the settings that need a restart. Plugins are given the box's settings when they start,
// and other boxes identify this one by them.
Problems changes_to_box(const Config& old, const Config& next) {
  const Value before = encode(old.box);
  const Value now = encode(next.box);
  Problems problems;
  for (const std::string& key : now.keys()) {
    // The reserve may change: it does not identify the box, and the new wiring restarts every plugin with it.
    if (now[key] == before[key] || key == "reserve_bytes") continue;
    problems.push_back(text("{}: {} has changed, which takes a restart of the agent", next.file,
                            key == "name" ? "box" : key));
  }
  const auto listener = [](const Config& config) {
    return config.metrics ? text("{} {}", config.metrics->address, config.metrics->port) : "";
  };
  if (listener(old) != listener(next))
    problems.push_back(text("{}: metrics has changed, which takes a restart of the agent", next.file));
  return problems;
}

Problems problems_of_box(const Wiring& wiring) {
  const Config& config = wiring.config();
  Problems problems = wiring_problems(wiring);
  // A role may be disarmed, but without these hooks the agent could not even supervise its apps.
  for (const HookInfo& hook : std::initializer_list<HookInfo>{
           hooks::store_get, hooks::store_put, hooks::store_list, hooks::store_wait, hooks::registry_row,
           hooks::registry_rows, hooks::runtime_status}) {
    if (!wiring.is_wired(hook.name))
      problems.push_back(text("{}: the agent cannot work with {} off", config.file, hook.name));
  }
  if (const Result<Key> key = Key::load(config.box.key_file); !key) problems.push_back(key.error().str());
  for (const auto& [name, app] : config.apps) {
    const std::string problem = problem_with(app);
    if (!problem.empty()) problems.push_back(text("this box cannot run app {}: {}", name, problem));
  }
  return problems;
}

// Refuses to remove an app that has instances here, or to change its runtime while one runs. Without its
// runtime, an instance could neither be stopped nor proven stopped.
Problems orphaned_instances(Wiring& old, const Config& next) {
  Task task(old);
  Problems problems;
  std::set<AppName> named;
  const auto has_same_runtime = [&](const auto& app) {
    return next.apps.contains(app.first) && next.apps.at(app.first).runtime == app.second.runtime;
  };
  if (std::ranges::all_of(old.config().apps, has_same_runtime)) return problems;
  for (const Row& row : task.call(hooks::registry_rows, {}).value_or(Rows()).rows) {
    const auto before = old.config().apps.find(row.app.str());
    const auto now = next.apps.find(row.app.str());
    if (before == old.config().apps.end() || named.contains(row.app)) continue;
    if (now == next.apps.end()) {
      problems.push_back(
          text("{}: app {} is gone, and {} is an instance of it here; move or delete that first", next.file,
               row.app, row.host));
    } else if (now->second.runtime != before->second.runtime &&
               task.call(hooks::runtime_status, {locate_instance(old.config(), row.host, row.app, row)})
                   .value_or(RunState())
                   .running) {
      problems.push_back(
          text("{}: the `runtime` of app {} has changed while {} runs, so a second copy would be "
               "started; stop it first",
               next.file, row.app, row.host));
    } else {
      continue;
    }
    named.insert(row.app);
  }
  return problems;
}

// An edit elsewhere in the file may have moved the problem to another line.
std::string without_line_number(const std::string& problem, const Path& file) {
  const std::string prefix = text("{}:", file);
  if (!problem.starts_with(prefix)) return problem;
  return prefix +
         problem.substr(std::min(problem.find_first_not_of("0123456789", prefix.size()), problem.size()));
}

// Returns the problems that the old wiring did not have, so that an existing problem does not block a reload
// that fixes something else. Each old problem excuses one equal new one.
Problems new_problems(const Wiring& old, const Wiring& next) {
  const Path& file = next.config().file;
  std::multiset<std::string> known;
  for (const std::string& problem : problems_of_box(old)) known.insert(without_line_number(problem, file));
  Problems problems;
  for (const std::string& problem : problems_of_box(next)) {
    if (known.extract(without_line_number(problem, file)).empty()) problems.push_back(problem);
  }
  return problems;
}

bool changes_stores(const Wiring& old, const Wiring& next) {
  const Outline before = outline_of(old.config());
  const Outline after = outline_of(next.config());
  const auto is_new = [&](const std::string& plugin) {
    return !old.config().plugins.contains(plugin) || &old.plugin(plugin) != &next.plugin(plugin);
  };
  for (const auto& [hook, binding] : all_bindings(next.config())) {
    if (!hook.starts_with("store.")) continue;
    const std::string part = text("hook {}", hook);
    if (encode(before.at(part)) != encode(after.at(part)) || std::ranges::any_of(binding->plugins, is_new))
      return true;
  }
  return false;
}

// Returns the first error of the stores' probes, and prefers one that rules a store out.
Status probe_stores(Wiring& wiring) {
  Status probed;
  for (const StoreUse& store : stores_of(wiring.config().box)) {
    if (!store.needs_conditions) continue;
    Task task(Task(wiring), 5s);
    const Result<StoreFindings> findings = probe_store(task, store);
    if (failed_with(findings, Code::forbidden))
      return failure(Code::forbidden, "the {} cannot be used: {}", store.name, findings.error());
    if (!findings && probed) probed = Failure(findings.error());
  }
  return probed;
}

}  // namespace

Problems problems_of(const Wiring& wiring) {
  const Config& config = wiring.config();
  Problems problems = problems_of_box(wiring);
  for (const auto& [role, state] : arming_of_roles(wiring)) {
    if (state.armed || !wiring.is_wired(role)) continue;
    // A box that turns off what only live moves need has not asked for them.
    if (role == hooks::rollback.name && wiring.binding(role)->origin.file != config.file) continue;
    problems.push_back(text("the role {} is wired but not armed, for want of {}", role, join(state.missing)));
  }
  for (const auto& [name, app] : config.apps) {
    // A runtime that has not started is already among the problems.
    const std::string problem = problem_with_runtime(wiring, app);
    if (!problem.empty() && wiring.plugin(app.runtime).readiness())
      problems.push_back(text("this box cannot run {}: {}", name, problem));
  }
  return problems;
}

std::shared_ptr<Wiring> CurrentWiring::current() const {
  const Lock lock(mutex_);
  return current_;
}

int64_t CurrentWiring::unprobed_reloads() const {
  const Lock lock(mutex_);
  return unprobed_reloads_;
}

Problems CurrentWiring::reload() {
  const std::shared_ptr<Wiring> old = current();
  tl::expected<Config, Problems> config = load_config(old->config().file, Installation::find());
  if (!config) return config.error();
  if (Problems problems = changes_to_box(old->config(), *config); !problems.empty()) return problems;
  if (Problems problems = orphaned_instances(*old, *config); !problems.empty()) return problems;
  auto next = std::make_shared<Wiring>(std::move(*config), *old);
  if (Problems problems = new_problems(*old, *next); !problems.empty()) return problems;
  // The reload may be what mends an outage, so a store that does not answer is probed later instead.
  const Status probed = changes_stores(*old, *next) ? probe_stores(*next) : Status();
  if (failed_with(probed, Code::forbidden)) return {probed.error().str()};
  const Lock lock(mutex_);
  current_ = next;
  if (!probed) ++unprobed_reloads_;
  return {};
}

}  // namespace rehome
