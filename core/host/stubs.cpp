#include "core/host/stubs.h"

#include <algorithm>

#include "core/config/sections.h"
#include "core/host/arming.h"
#include "sdk/cpp/hooks/catalogue.h"
#include "sdk/cpp/hooks/items.h"
#include "sdk/cpp/hooks/registry.h"
#include "sdk/cpp/hooks/roles.h"
#include "sdk/cpp/hooks/runtime.h"
#include "sdk/cpp/hooks/seams.h"

namespace rehome {
namespace {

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
  // It also checks a service's guard on both boxes.
  if (hook == hooks::runtime_check.name) return {hooks::source.name, hooks::landing.name};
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
  if (binding.stub_outcome != Outcome::ok) {
    found.stalls = roles_that_need(wiring, hook.name);
    found.stub.effect = effect_of_refusal(found.stalls);
    return found;
  }
  found.stub.effect = effect_of_ok(hook);
  // The item `release` would compare a nameless build with the source's, and only after the stop.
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

std::vector<FleetStub> stubs_of(const Wiring& wiring) {
  const Config& config = wiring.config();
  std::vector<FleetStub> stubs;
  for (const CataloguedHook& hook : catalogue()) {
    const Binding* binding = wiring.binding(hook.name);
    if (binding != nullptr && binding->kind == Binding::Kind::stub)
      stubs.push_back(describe_hook_stub(wiring, hook, *binding));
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
