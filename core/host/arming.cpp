#include "core/host/arming.h"

#include <algorithm>
#include <set>
#include <unordered_set>

#include "core/config/sections.h"
#include "core/host/extended_call.h"
#include "core/host/plugin_config.h"
#include "core/host/script.h"
#include "sdk/cpp/hooks/catalogue.h"
#include "sdk/cpp/hooks/observers.h"
#include "sdk/cpp/hooks/registry.h"
#include "sdk/cpp/hooks/roles.h"
#include "sdk/cpp/hooks/runtime.h"
#include "sdk/cpp/hooks/seams.h"

namespace rehome {
namespace {

// Returns why a plugin that has started cannot take its place in `whole`, or "" if it can.
std::string misplacement(Plugin& plugin, std::string_view hook, const Binding& whole, const Binding& part) {
  const bool is_around =
      std::ranges::any_of(whole.around, [&](const Binding& each) { return &each == &part; });
  if (is_around && !plugin.wraps())
    return text(
        "plugin {} does not declare REHOME_WRAPS, so it cannot be wired around {}; put it under 'before' or "
        "'after'",
        plugin.name(), hook);
  if (!is_around && plugin.wraps() && part.replaced.empty())
    return text("plugin {} calls the next provider of {}, and there is none here; put it under 'around'",
                plugin.name(), hook);
  return "";
}

// Follows the `needs` and `can_use` lists from one hook through its providers and extensions, and collects
// the missing hooks.
class NeedsWalk {
 public:
  explicit NeedsWalk(const Wiring& wiring) : wiring_(wiring) {}

  void need(std::string_view hook) {
    if (!seen_.insert(hook).second) return;
    if (!wiring_.is_wired(hook)) {
      missing_.insert(hook);
      return;
    }
    const Binding& whole = *wiring_.binding(hook);
    for (const Binding* part : whole.parts()) {
      if (part == &whole || extends(wiring_, *part, hook)) follow(hook, whole, *part);
    }
  }

  std::vector<std::string> missing() const { return {missing_.begin(), missing_.end()}; }
  bool has_reached(std::string_view hook) const { return seen_.contains(hook); }

  // Returns hooks of which each needs the next, and whose last is the first again. It is empty if there are
  // none.
  std::vector<std::string_view> circle() const {
    std::vector<std::string_view> path;
    std::unordered_set<std::string_view> cleared;
    for (const auto& [hook, needed] : needs_) {
      if (leads_to_circle(hook, path, cleared)) break;
    }
    return path;
  }

 private:
  void follow(std::string_view hook, const Binding& whole, const Binding& part) {
    if (!check_secrets_of(part.variables)) missing_.insert(hook);
    for (const std::string& name : part.plugins) {
      if (name == core_provider) continue;
      Plugin& plugin = wiring_.plugin(name);
      const OfferedHook* provided = plugin.provided(hook);
      if (provided == nullptr || !misplacement(plugin, hook, whole, part).empty()) {
        missing_.insert(hook);
        continue;
      }
      const bool calls_itself =
          find_hook(hook)->is(trait::role) &&
          std::ranges::count(provided->needs, hook) + std::ranges::count(provided->can_use, hook) > 0;
      const bool has_next = !part.replaced.empty() || plugin.wraps();
      if (!part.replaced.empty() && (plugin.wraps() || calls_itself))
        follow(hook, whole, part.replaced.front());
      follow(hook, *provided, calls_itself && has_next);
    }
  }

  void follow(std::string_view hook, const OfferedHook& provided, bool reaches_next) {
    std::vector<std::string_view> called(provided.needs.begin(), provided.needs.end());
    for (const std::string& usable : provided.can_use) {
      if (wiring_.is_wired(usable) && !find_hook(usable)->is(trait::observer)) called.emplace_back(usable);
    }
    for (const std::string_view needed : called) {
      // One store may rest on another, under another URL.
      const bool is_layered = hook.starts_with("store.") && needed.starts_with("store.");
      if (!is_layered && !(reaches_next && needed == hook)) needs_[hook].push_back(needed);
      need(needed);
    }
  }

  bool leads_to_circle(std::string_view hook, std::vector<std::string_view>& path,
                       std::unordered_set<std::string_view>& cleared) const {
    if (const auto first = std::ranges::find(path, hook); first != path.end()) {
      path.erase(path.begin(), first);
      path.push_back(hook);
      return true;
    }
    const auto found = needs_.find(hook);
    if (found == needs_.end() || cleared.contains(hook)) return false;
    path.push_back(hook);
    for (const std::string_view needed : found->second) {
      if (leads_to_circle(needed, path, cleared)) return true;
    }
    path.pop_back();
    cleared.insert(hook);
    return false;
  }

  const Wiring& wiring_;
  std::unordered_set<std::string_view> seen_;
  std::set<std::string_view> missing_;
  std::map<std::string_view, std::vector<std::string_view>> needs_;
};

Problems misplaced_plugins(const Wiring& wiring, std::string_view hook, const Binding& whole) {
  Problems problems;
  for (const Binding* part : whole.parts()) {
    for (const std::string& name : part->plugins) {
      if (name == core_provider || wiring.plugin(name).provided(hook) == nullptr) continue;
      if (const std::string why = misplacement(wiring.plugin(name), hook, whole, *part); !why.empty())
        problems.push_back(text("{}: {}", part->origin, why));
    }
  }
  return problems;
}

Problems circular_wiring(const Wiring& wiring) {
  NeedsWalk walk(wiring);
  for (const auto& [hook, binding] : wiring.config().hooks) walk.need(hook);
  const std::vector<std::string_view> circle = walk.circle();
  if (circle.empty()) return {};
  return {text("{}: the wiring is circular: {}; wire one of them to a plugin that does not need the next",
               wiring.config().file, join(circle, " needs "))};
}

// Returns a problem for each of the binding's plugins that has started but does not provide the hook.
Problems unserved_problems(const Wiring& wiring, std::string_view hook, const Binding& binding) {
  Problems problems;
  for (const std::string& name : binding.plugins) {
    if (name == core_provider || !wiring.plugin(name).readiness()) continue;
    const auto provides = [&](std::string_view each) {
      return wiring.plugin(name).provided(each) != nullptr;
    };
    if (const auto entry = unserved_entry(hook, binding, provides))
      problems.push_back(text("{}: plugin {} does not provide {}", binding.origin, name, *entry));
  }
  return problems;
}

struct OkEffect {
  const HookInfo& hook;
  const char* effect;
};

// What an `ok` stub does, for the hooks where that is more than leaving a call out.
constexpr std::array ok_effects{
    OkEffect{hooks::landing_timers,
             "the timers are not landed; the target saves a script that restores them"},
    OkEffect{hooks::landing_next_due,
             "the time of the next timer is not landed; the target saves a script that restores it"},
    OkEffect{hooks::landing_replication,
             "the standby setting is not landed; the target saves a script that restores it"},
    OkEffect{hooks::landing_env, "the check of the env file and the instance key is skipped"},
    OkEffect{hooks::landing_env_pin, "the check of the launch environment is skipped"},
    OkEffect{hooks::runtime_outside_databases, "the check for data outside the directory is skipped"},
    OkEffect{hooks::runtime_observe, "the check of what the app writes while a move prepares is skipped"},
    OkEffect{hooks::runtime_check, "the check that a service cannot start past its fence is skipped"},
    OkEffect{hooks::runtime_probe, "the health check is skipped"},
    OkEffect{hooks::runtime_version, "the check of the build is skipped"},
    OkEffect{hooks::runtime_watch_port, "a rollback never goes back to the sealed copy by itself"},
    OkEffect{hooks::runtime_post, "timers come due, but the app is not called"},
    OkEffect{hooks::item_seal, "the item is not read here; it stays on the source"},
    OkEffect{hooks::item_land, "the item is not landed here; it stays on the source, to be copied by hand"}};

std::string effect_of_ok(const HookInfo& hook) {
  if (hook.is(trait::safety)) return "a safety step is skipped, which can lose data";
  for (const OkEffect& known : ok_effects) {
    if (std::string_view(known.hook.name) == hook.name) return known.effect;
  }
  return "the call is skipped";
}

std::string effect_of_refusal(const std::vector<std::string>& stalls) {
  if (stalls.empty()) return "the call never succeeds, but no role waits for it";
  return text("it stalls the {} {}", stalls.size() == 1 ? "role" : "roles", join(stalls));
}

template <class Predicate>
std::vector<AppName> apps_where(const Config& config, Predicate holds) {
  std::vector<AppName> names;
  for (const auto& [name, app] : config.apps) {
    if (holds(app)) names.push_back(app.name);
  }
  return names;
}

bool is_only_for_builds(const CataloguedHook& hook) {
  const std::string_view name = hook.name;
  return hook.group() == "builds" || name == hooks::registry_build_copy.name ||
         name == hooks::registry_set_build_copy.name;
}

std::vector<std::string> roles_that_need(const Wiring& wiring, std::string_view hook) {
  // The agent makes these calls around every role.
  const bool is_for_all = hook == hooks::fault.name || hook == hooks::store_wait.name;
  // The agent also calls this one on both boxes, to check a service's guard.
  if (hook == hooks::runtime_check.name) return {hooks::source.name, hooks::landing.name};
  if (hook == hooks::item_seal.name) return {hooks::sealer.name, hooks::landing.name};
  if (hook == hooks::item_land.name) return {hooks::landing.name};
  std::vector<std::string> roles;
  for (const HookInfo* role : hooks::all_roles) {
    if (is_for_all || may_call(wiring, *role, hook)) roles.emplace_back(role->name);
  }
  return roles;
}

FleetStub describe_hook_stub(const Wiring& wiring, const CataloguedHook& hook, const Binding& binding) {
  const Config& config = wiring.config();
  FleetStub found{{config.box.name, hook.name, "", binding.stub_outcome}};
  if (is_only_for_builds(hook))
    found.apps = apps_where(config, [](const App& app) { return app.builds.has_value(); });
  if (binding.stub_times > 0) {
    found.stub.effect =
        text("for the first {} calls only, {}", binding.stub_times,
             binding.stub_outcome == Outcome::ok ? effect_of_ok(hook) : "the call does not succeed");
    return found;
  }
  if (binding.stub_outcome != Outcome::ok) {
    found.stalls = roles_that_need(wiring, hook.name);
    found.stub.effect = effect_of_refusal(found.stalls);
    return found;
  }
  found.stub.effect = effect_of_ok(hook);
  // The landing item `release` would compare the stub's empty build name with the source's build, and would
  // fail only after the app has stopped.
  if (found.stub.hook == hooks::runtime_version.name && binding.stub_result["build"].as_string().empty() &&
      may_call(wiring, hooks::landing_release, hook.name)) {
    found.stalls = {hooks::landing.name};
    found.apps = apps_where(config, [](const App& app) { return !app.version.empty(); });
  }
  return found;
}

FleetStub describe_item_stub(const Config& config, const std::string& name, const HookInfo& half,
                             const Binding& binding) {
  FleetStub found{{config.box.name, half.name, name, binding.stub_outcome}};
  found.apps = apps_where(config, [&](const App& app) { return std::ranges::count(app.items, name) > 0; });
  if (binding.stub_outcome != Outcome::ok) {
    const bool is_seal = &half == &hooks::item_seal;
    if (is_seal) found.stalls.emplace_back(hooks::sealer.name);
    // A target reads the item only to confirm what its own `land` did.
    if (!is_seal || !config::is_ok_stub(config.items.at(name).land))
      found.stalls.emplace_back(hooks::landing.name);
    found.stub.effect = effect_of_refusal(found.stalls);
    return found;
  }
  found.stub.effect = effect_of_ok(half);
  if (&half == &hooks::item_seal && !config::is_ok_stub(config.items.at(name).land)) {
    found.stalls = {hooks::landing.name};
    found.stub.effect = "the stub's data takes the item's place, which can lose data";
  }
  return found;
}

}  // namespace

RoleState arming_of(const Wiring& wiring, const HookInfo& role) {
  NeedsWalk walk(wiring);
  walk.need(role.name);
  std::vector<std::string> missing = walk.missing();
  if (const std::vector<std::string_view> circle = walk.circle(); !circle.empty())
    missing.push_back(text("{} (wired in a circle)", circle.front()));
  return {missing.empty(), missing};
}

std::map<std::string, RoleState> arming_of_roles(const Wiring& wiring) {
  std::map<std::string, RoleState> roles;
  for (const HookInfo* role : hooks::all_roles) roles[role->name] = arming_of(wiring, *role);
  for (const FleetStub& wired : stubs_of(wiring)) {
    if (wired.apps) continue;
    for (const std::string& role : wired.stalls) {
      roles[role].armed = false;
      roles[role].missing.push_back(text("{} (stubbed to {})", wired.stub.hook, wired.stub.answer));
    }
  }
  // arming_of() leaves this out, because a role has to go on with a move in flight, if only to undo it.
  for (const auto& [hook, binding] : all_bindings(wiring.config())) {
    if (check_script(*binding)) continue;
    for (const std::string& role : roles_that_need(wiring, hook)) {
      std::vector<std::string>& missing = roles[role].missing;
      roles[role].armed = false;
      if (std::ranges::count(missing, hook) == 0) missing.push_back(text("{} (its script cannot run)", hook));
    }
  }
  return roles;
}

bool may_call(const Wiring& wiring, const HookInfo& caller, std::string_view hook) {
  NeedsWalk walk(wiring);
  walk.need(caller.name);
  return walk.has_reached(hook);
}

std::string problem_with_runtime(const Wiring& wiring, const App& app) {
  if (app.runtime.empty()) return "";
  Plugin& plugin = wiring.plugin(app.runtime);
  if (!plugin.readiness())
    return text("its runtime {} has not started there; see `rehome check`", app.runtime);
  for (const char* hook : {hooks::runtime_start.name, hooks::runtime_stop.name, hooks::runtime_status.name,
                           hooks::runtime_fence.name, hooks::runtime_stop_evidence.name}) {
    const bool goes_to_it = wiring.is_wired(hook) && wiring.binding(hook)->kind == Binding::Kind::plugins;
    if (goes_to_it && plugin.provided(hook) == nullptr)
      return text("its runtime {} does not provide {}", app.runtime, hook);
  }
  return "";
}

std::optional<std::string_view> unserved_entry(std::string_view hook, const Binding& binding,
                                               const std::function<bool(std::string_view)>& provides) {
  if (!binding.by_group) return provides(hook) ? std::nullopt : std::optional(hook);
  const std::string_view group = find_hook(hook)->group();
  for (const CataloguedHook& other : catalogue()) {
    if (other.group() == group && provides(other.name)) return std::nullopt;
  }
  return group;
}

std::set<std::string> plugins_in_use(const Config& config) {
  std::set<std::string> names;
  for (const auto& [hook, binding] : all_bindings(config))
    names.insert(binding->plugins.begin(), binding->plugins.end());
  names.erase(core_provider);
  for (const auto& [name, entry] : config.plugins) {
    if (entry.origin.file == config.file) names.insert(name);
  }
  return names;
}

Problems wiring_problems(const Wiring& wiring) {
  const auto bindings = all_bindings(wiring.config());
  const std::set<std::string> names = plugins_in_use(wiring.config());
  // Start them in parallel, so that several that hang cost no more time than one.
  for (const std::string& name : names) wiring.plugin(name).begin();

  Problems problems;
  const auto note = [&](const Problems& found) {
    for (const std::string& problem : found) {
      if (std::ranges::count(problems, problem) == 0) problems.push_back(problem);
    }
  };
  for (const std::string& name : names) note(wiring.plugin(name).problems());
  for (const auto& [hook, binding] : bindings) {
    if (const Status found = check_script(*binding); !found)
      note({text("{}: the script cannot run: {}", binding->origin, found.error())});
  }
  for (const auto& [hook, binding] : bindings) note(unserved_problems(wiring, hook, *binding));
  for (const auto& [hook, binding] : wiring.config().hooks) note(misplaced_plugins(wiring, hook, binding));
  for (const auto& [name, item] : wiring.config().items) {
    note(misplaced_plugins(wiring, hooks::item_seal.name, item.seal));
    note(misplaced_plugins(wiring, hooks::item_land.name, item.land));
  }
  note(circular_wiring(wiring));
  return problems;
}

std::vector<FleetStub> stubs_of(const Wiring& wiring) {
  const Config& config = wiring.config();
  std::vector<FleetStub> stubs;
  for (const CataloguedHook& hook : catalogue()) {
    const Binding* binding = wiring.binding(hook.name);
    if (binding == nullptr) continue;
    for (const Binding* part : binding->parts()) {
      if (part->kind == Binding::Kind::stub) stubs.push_back(describe_hook_stub(wiring, hook, *part));
      for (const Binding& stub : part->interim) stubs.push_back(describe_hook_stub(wiring, hook, stub));
    }
  }
  for (const auto& [name, item] : config.items) {
    if (item.seal.kind == Binding::Kind::stub)
      stubs.push_back(describe_item_stub(config, name, hooks::item_seal, item.seal));
    if (item.land.kind == Binding::Kind::stub)
      stubs.push_back(describe_item_stub(config, name, hooks::item_land, item.land));
  }
  return stubs;
}

std::string stubbed_step(const Stub& stub) {
  return stub.item.empty() ? stub.hook : text("{} of {}", stub.hook, stub.item);
}

}  // namespace rehome
