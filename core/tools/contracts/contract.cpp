#include "core/tools/contracts/contract.h"

#include <array>

#include "core/host/description.h"

namespace rehome::contracts {
namespace {

// A kind of plugin that takes part in moves, with the requirement that it must meet there.
struct Kind {
  std::string_view hooks;  // A hook's name or, with a final dot, a group's.
  const char* requirement;
};

constexpr std::array kinds{
    Kind{"source", "a source must stop the app and report the proof, and later park it or serve again"},
    Kind{"sealer", "a sealer must send the rounds, write the seal and propose `sealed`, or undo its work"},
    Kind{"landing", "a landing must check each item, start the app and propose each next step"},
    Kind{"rollback", "a rollback must bring the target's writes home, and then propose `recovered`"},
    Kind{"landing.", "a landing item must make its fact true on the target before it answers ok"},
    Kind{"item.", "item.land must put in place exactly what item.seal returned on the source"},
    Kind{"store.", "a store must show each write to every box at once"},
    Kind{"archive.", "an archive must carry every file, also back in a rollback"},
    Kind{"replica.", "a replica must carry every commit, also back in a rollback"},
    Kind{"runtime.", "a runtime must start, stop and observe the app for whichever agent asks"},
    Kind{"route.", "a router must answer ok to each route hook, however often it is called"},
    Kind{"registry.", "a registry must keep rows, holds and timers on disk"},
    Kind{"settings.", "settings must be rendered alike on every box"}};

constexpr const char* wrapper_requirement =
    "a wrapper must pass each call on with `next`, with its arguments and streams, and return what that "
    "gives";
constexpr const char* extension_requirement =
    "an extension must answer ok to any call that it has no objection to";

bool has_hook(const std::vector<std::string>& hooks, std::string_view wanted) {
  return std::ranges::any_of(hooks, [&](const std::string& hook) {
    return wanted.ends_with('.') ? hook.starts_with(wanted) : hook == wanted;
  });
}

// Returns what the plugin must do in a move, or nothing if it takes no part in one.
std::vector<std::string_view> requirements_for(const std::vector<std::string>& hooks, bool wraps) {
  std::vector<std::string_view> requirements;
  for (const Kind& kind : kinds) {
    if (has_hook(hooks, kind.hooks)) requirements.emplace_back(kind.requirement);
  }
  if (has_hook(hooks, any_hook))
    requirements.emplace_back(wraps ? wrapper_requirement : extension_requirement);
  if (wraps && requirements.empty()) requirements.emplace_back(wrapper_requirement);
  return requirements;
}

}  // namespace

std::vector<Case> cases_for(const std::vector<std::string>& hooks, bool wraps) {
  std::vector<Case> cases = has_hook(hooks, "store.") ? store_cases() : std::vector<Case>();
  if (has_hook(hooks, "archive.") || has_hook(hooks, "replica.")) cases.push_back(round_trip_case());
  if (has_hook(hooks, "item.")) cases.push_back(item_case());
  if (has_hook(hooks, "route.")) cases.push_back(router_case());
  if (has_hook(hooks, "runtime.")) cases.push_back(runtime_case());
  if (const std::vector<std::string_view> requirements = requirements_for(hooks, wraps);
      !requirements.empty())
    std::ranges::move(move_cases(join(requirements, ", and ")), std::back_inserter(cases));
  return cases;
}

std::vector<std::string> all_names() {
  std::vector<std::string> names{"store", "moves"};
  for (const Case& each : cases_for({"store.", "archive.", "item.", "route.", "runtime."}, false))
    names.push_back(each.name);
  return names;
}

}  // namespace rehome::contracts
