#include "core/wiring/arming.h"

#include <set>

#include "sdk/model/catalogue.h"
#include "sdk/model/hooks/roles.h"

namespace rehome {
namespace {

std::vector<std::string> names_in(const char* const* list) {
  std::vector<std::string> names;
  for (; list != nullptr && *list != nullptr; ++list) names.emplace_back(*list);
  return names;
}

class NeedsWalk {
 public:
  explicit NeedsWalk(const Wiring& wiring) : wiring_(wiring) {}

  void need(const std::string& hook) {
    if (!seen_.insert(hook).second) return;
    if (!wiring_.is_wired(hook)) {
      missing_.insert(hook);
      return;
    }
    for (const std::string& name : wiring_.binding(hook)->plugins) {
      if (name != core_provider) follow(hook, wiring_.plugin(name).provided(hook));
    }
  }

  std::vector<std::string> missing() const { return {missing_.begin(), missing_.end()}; }

 private:
  void follow(const std::string& hook, const rehome_hook* provided) {
    if (provided == nullptr) {
      missing_.insert(hook);
      return;
    }
    for (const std::string& needed : names_in(provided->needs)) need(needed);
    for (const std::string& usable : names_in(provided->can_use)) {
      if (wiring_.is_wired(usable) && !find_hook(usable)->is(trait::observer)) need(usable);
    }
  }

  const Wiring& wiring_;
  std::set<std::string> seen_;
  std::set<std::string> missing_;
};

bool provides_any_of_group(Plugin& plugin, std::string_view group) {
  for (const CataloguedHook& hook : catalogue()) {
    if (hook.group() == group && plugin.provided(hook.name) != nullptr) return true;
  }
  return false;
}

}  // namespace

RoleState arming_of(const Wiring& wiring, const HookInfo& role) {
  NeedsWalk walk(wiring);
  walk.need(role.name);
  return {walk.missing().empty(), walk.missing()};
}

std::map<std::string, RoleState> arming_of_roles(const Wiring& wiring) {
  std::map<std::string, RoleState> roles;
  for (const RoleHook* role : hooks::all_roles) roles[role->name] = arming_of(wiring, *role);
  return roles;
}

Problems wiring_problems(const Wiring& wiring) {
  std::set<std::string> problems;
  const auto is_ready = [&](const std::string& name) {
    const Status& ready = wiring.plugin(name).readiness();
    if (!ready) problems.insert(text("{}: {}", wiring.config().plugins.at(name).origin, ready.error()));
    return ready.has_value();
  };
  for (const auto& [name, entry] : wiring.config().plugins) {
    if (entry.origin.file == wiring.config().file) is_ready(name);
  }
  for (const auto& [hook, binding] : wiring.config().hooks) {
    for (const std::string& name : binding.plugins) {
      if (name == core_provider || !is_ready(name)) continue;
      Plugin& plugin = wiring.plugin(name);
      const std::string_view entry = binding.by_group ? find_hook(hook)->group() : hook;
      if (binding.by_group ? !provides_any_of_group(plugin, entry) : plugin.provided(hook) == nullptr) {
        problems.insert(text("{}: plugin {} does not provide {}", binding.origin, name, entry));
      }
    }
  }
  return {problems.begin(), problems.end()};
}

}  // namespace rehome
