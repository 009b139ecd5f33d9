#include "core/host/arming.h"

#include <algorithm>
#include <set>
#include <unordered_set>

#include "core/host/child_environment.h"
#include "core/host/stubs.h"
#include "sdk/cpp/hooks/catalogue.h"
#include "sdk/cpp/hooks/items.h"
#include "sdk/cpp/hooks/roles.h"
#include "sdk/cpp/hooks/runtime.h"

namespace rehome {
namespace {

class NeedsWalk {
 public:
  explicit NeedsWalk(const Wiring& wiring) : wiring_(wiring) {}

  void need(std::string_view hook) {
    if (!seen_.insert(hook).second) return;
    if (!wiring_.is_wired(hook) || !check_secrets_of(wiring_.binding(hook)->variables)) {
      missing_.insert(hook);
      return;
    }
    for (const std::string& name : wiring_.binding(hook)->plugins) {
      if (name != core_provider) follow(hook, wiring_.plugin(name).provided(hook));
    }
  }

  std::vector<std::string> missing() const { return {missing_.begin(), missing_.end()}; }
  bool has_reached(std::string_view hook) const { return seen_.contains(hook); }

 private:
  void follow(std::string_view hook, const rehome_hook* provided) {
    if (provided == nullptr) {
      missing_.insert(hook);
      return;
    }
    for (const char* const* needed = provided->needs; *needed != nullptr; ++needed) need(*needed);
    for (const char* const* usable = provided->can_use; *usable != nullptr; ++usable) {
      if (wiring_.is_wired(*usable) && !find_hook(*usable)->is(trait::observer)) need(*usable);
    }
  }

  const Wiring& wiring_;
  std::unordered_set<std::string_view> seen_;
  std::set<std::string_view> missing_;
};

bool provides_any_of_group(Plugin& plugin, std::string_view group) {
  for (const CataloguedHook& hook : catalogue()) {
    if (hook.group() == group && plugin.provided(hook.name) != nullptr) return true;
  }
  return false;
}

struct Use {
  std::string plugin;
  std::string_view hook;
  const Binding* binding;
};

std::vector<Use> uses_in(const Config& config) {
  std::vector<Use> uses;
  const auto add = [&](std::string_view hook, const Binding& binding) {
    for (const std::string& name : binding.plugins) {
      if (name != core_provider) uses.push_back({name, hook, &binding});
    }
  };
  for (const auto& [hook, binding] : config.hooks) add(hook, binding);
  for (const auto& [name, item] : config.items) {
    add(hooks::item_seal.name, item.seal);
    add(hooks::item_land.name, item.land);
  }
  return uses;
}

}  // namespace

RoleState arming_of(const Wiring& wiring, const HookInfo& role) {
  NeedsWalk walk(wiring);
  walk.need(role.name);
  return {walk.missing().empty(), walk.missing()};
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

Problems wiring_problems(const Wiring& wiring) {
  const std::vector<Use> uses = uses_in(wiring.config());
  std::set<std::string> names;
  for (const Use& use : uses) names.insert(use.plugin);
  for (const auto& [name, entry] : wiring.config().plugins) {
    if (entry.origin.file == wiring.config().file) names.insert(name);
  }
  // Side by side, so that several that hang cost no more time than one.
  for (const std::string& name : names) wiring.plugin(name).begin();

  Problems problems;
  const auto note = [&](const std::string& problem) {
    if (std::count(problems.begin(), problems.end(), problem) == 0) problems.push_back(problem);
  };
  for (const std::string& name : names) {
    for (const std::string& problem : wiring.plugin(name).problems()) note(problem);
  }
  const auto note_missing_secrets = [&](const Binding& script) {
    if (const Status found = check_secrets_of(script.variables); !found)
      note(text("{}: the script cannot run: {}", script.origin, found.error()));
  };
  for (const auto& [hook, binding] : wiring.config().hooks) note_missing_secrets(binding);
  for (const auto& [name, item] : wiring.config().items) {
    note_missing_secrets(item.seal);
    note_missing_secrets(item.land);
  }
  for (const auto& [name, hook, binding] : uses) {
    Plugin& plugin = wiring.plugin(name);
    if (!plugin.readiness()) continue;
    const std::string_view entry = binding->by_group ? find_hook(hook)->group() : hook;
    if (binding->by_group ? !provides_any_of_group(plugin, entry) : plugin.provided(hook) == nullptr)
      note(text("{}: plugin {} does not provide {}", binding->origin, name, entry));
  }
  return problems;
}

}  // namespace rehome
