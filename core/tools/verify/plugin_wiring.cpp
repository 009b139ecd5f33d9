#include "core/tools/verify/plugin_wiring.h"

#include <array>

#include "core/tools/contracts/contract.h"
#include "core/tools/sandbox/overlay.h"
#include "sdk/cpp/hooks/catalogue.h"

namespace rehome::verify {
namespace {

using sandbox::nested;

// No bundled plugin has this name, so the bundled ones stay available beside it.
constexpr const char* entry_name = "under-test";

constexpr std::array groups_of_a_move{"source",  "sealer",   "landing", "rollback", "replica", "archive",
                                      "runtime", "registry", "store",   "settings", "route"};

Value entry_of(const Subject& subject) {
  const PluginEntry& given = subject.entry;
  Value entry = nested({"library"}, Value::string(subject.library));
  if (!given.config.is_null()) entry.add("config", given.config);
  if (given.isolation) entry.add("isolation", encode(*given.isolation));
  if (!given.variables.env.empty()) entry.add("env", encode(given.variables.env));
  if (!given.variables.pass_env.empty()) entry.add("pass_env", encode(given.variables.pass_env));
  return entry;
}

Value as_provider(std::string_view plugin = entry_name) {
  return nested({"plugin"}, Value::string(std::string(plugin)));
}

Value as_extension(const char* place) {
  return nested({place}, encode(std::vector<std::string>{entry_name}));
}

// The other hooks of a bundled store or runtime would not understand what such a plugin has done.
bool takes_group(const Inspection& inspection, std::string_view group) {
  const auto has_all = [&](std::initializer_list<const char*> verbs) {
    return std::ranges::all_of(
        verbs, [&](const char* verb) { return inspection.provides(text("{}.{}", group, verb)); });
  };
  if (inspection.wraps) return false;
  return (group == "store" && has_all({"get", "put"})) || (group == "runtime" && has_all({"start", "stop"}));
}

void bind_hook(const Inspection& inspection, const CataloguedHook& hook, Value& hooks) {
  const std::string group(hook.group());
  if (takes_group(inspection, group)) {
    hooks.set(group, as_provider());
  } else if (inspection.wraps && hook.is(trait::leaf | trait::observer)) {
    // Of these, only the steps of a move can be extended while they have no provider.
    if (hook.is(trait::effect)) hooks.set(hook.name, as_extension("around"));
  } else {
    hooks.set(hook.name, as_provider());
  }
}

// The entries `source` and `landing` cover their groups too, so the bundled plugin must be named for the
// hooks there that this one lacks.
void keep_rest_of_groups(const Inspection& inspection, Value& hooks) {
  for (const CataloguedHook& hook : catalogue()) {
    if (inspection.provides(hook.group()) && !inspection.provides(hook.name))
      hooks.set(hook.name, as_provider(hook.group()));
  }
}

void extend_groups(const Inspection& inspection, Value& hooks) {
  for (const char* group : groups_of_a_move) {
    const auto is_in_group = [&](const std::string& hook) { return find_hook(hook)->group() == group; };
    const auto is_named = [&](const std::string& hook) { return hook != any_hook && is_in_group(hook); };
    if (std::ranges::none_of(inspection.calls, is_in_group) &&
        std::ranges::none_of(inspection.hooks, is_named))
      hooks.set(group, as_extension(inspection.wraps ? "around" : "before"));
  }
}

}  // namespace

Value wiring_for(const Subject& subject, const Inspection& inspection, Observers observers) {
  Value overlay = nested({"plugins", entry_name}, entry_of(subject));
  Value hooks = Value::map();
  for (const CataloguedHook& hook : catalogue()) {
    const bool is_left_out = observers == Observers::left_out && hook.is(trait::observer | trait::seam);
    if (inspection.provides(hook.name) && !is_left_out && hook.group() != "item")
      bind_hook(inspection, hook, hooks);
  }
  keep_rest_of_groups(inspection, hooks);
  if (inspection.provides(any_hook)) extend_groups(inspection, hooks);
  overlay.add("hooks", std::move(hooks));
  if (inspection.provides("item.seal") || inspection.provides("item.land")) {
    const Value item = sandbox::merged(nested({"seal"}, as_provider()), nested({"land"}, as_provider()));
    overlay.add("items", nested({contracts::trial_item}, item));
  }
  return overlay;
}

}  // namespace rehome::verify
