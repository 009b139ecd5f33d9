#include "core/protocol/move_steps.h"

#include <set>

#include "core/host/outline.h"
#include "sdk/cpp/hooks/data.h"
#include "sdk/cpp/hooks/observers.h"
#include "sdk/cpp/hooks/roles.h"
#include "sdk/cpp/hooks/runtime.h"
#include "sdk/cpp/hooks/store.h"

namespace rehome {
namespace {

// The hooks that one box calls, one after the other, in one state.
struct Stage {
  State state;
  Side side;
  std::vector<const HookInfo*> hooks;
};

std::vector<const HookInfo*> landing_hooks() {
  std::vector<const HookInfo*> all(hooks::all_landing_items.begin(), hooks::all_landing_items.end());
  all.push_back(&hooks::item_land);
  return all;
}

std::vector<Stage> stages_of(Mode mode) {
  using namespace hooks;
  const Stage stop{State::stopping,
                   Side::source,
                   {&runtime_fence, &route_pause, &runtime_stop, &runtime_stop_evidence, &after_stop}};
  const Stage land{State::landing, Side::target, landing_hooks()};
  if (mode == Mode::offline) {
    return {{State::stopping, Side::target, {&landing}},
            {State::stopping, Side::source, {&source, &archive_survey, &before_cut}},
            stop,
            {State::sealing,
             Side::source,
             {&sealer, &replica_checkpoint, &replica_send, &archive_send, &item_seal}},
            land,
            {State::landing, Side::target, {&before_open}},
            {State::open,
             Side::target,
             {&before_start, &runtime_start, &route_point, &route_resume, &after_open}}};
  }
  return {{State::preparing, Side::source, {&source, &archive_survey, &sealer, &replica_send, &archive_send}},
          {State::preparing, Side::target, {&landing, &replica_apply, &archive_apply}},
          {State::preparing, Side::source, {&before_cut}},
          stop,
          {State::sealing, Side::source, {&replica_send, &archive_send, &item_seal}},
          land,
          {State::probing,
           Side::target,
           {&before_start, &runtime_start, &runtime_probe, &route_point, &route_resume, &before_open}},
          {State::open, Side::target, {&after_open}},
          {State::open, Side::source, {&replica_digest, &archive_digest}}};
}

// These stand for their groups, and for the way back.
constexpr std::array<const HookInfo*, 5> hooks_throughout{&hooks::store_put, &hooks::log_event, &hooks::page,
                                                          &hooks::rollback, &hooks::after_rollback};

MoveStep step_on(const FleetEntry& box, const AppName& app, std::optional<State> state,
                 const std::string& hook) {
  const auto found = box.wiring.find(hook);
  HookWiring wired =
      found != box.wiring.end() ? found->second : HookWiring{box.wiring.empty() ? "unknown" : "off"};
  // Only a script or a stub wins over an app's own runtime, and those are the names with a colon.
  const FleetApp* declared = box.app(app);
  if (declared != nullptr && !declared->runtime.empty() && hook.starts_with("runtime.") &&
      found != box.wiring.end() && wired.provider.find(':') == std::string::npos)
    wired.provider = declared->runtime;
  return {state, box.box, hook, wired.provider, wired.before, wired.around, wired.after};
}

// Returns the names under which the hook is published: one, or for an item's hook one for each of the app's
// items.
std::vector<std::string> published_names(const HookInfo& hook, const FleetEntry& box, const AppName& app) {
  if (!std::string_view(hook.name).starts_with("item.")) return {hook.name};
  std::vector<std::string> names;
  if (const FleetApp* declared = box.app(app)) {
    for (const std::string& item : declared->items) names.push_back(text("{} {}", hook.name, item));
  }
  return names;
}

}  // namespace

std::map<std::string, HookWiring> wiring_to_publish(const Wiring& wiring) {
  std::set<std::string_view> planned;
  for (const HookInfo* hook : hooks_throughout) planned.insert(hook->name);
  for (const Mode mode : {Mode::offline, Mode::live}) {
    for (const Stage& stage : stages_of(mode)) {
      for (const HookInfo* hook : stage.hooks) planned.insert(hook->name);
    }
  }
  std::map<std::string, HookWiring> all = wiring_of_all(wiring);
  std::erase_if(all, [&](const auto& entry) {
    const Binding* binding = wiring.binding(entry.first);
    return binding != nullptr && !planned.contains(entry.first) &&
           binding->origin.file != wiring.config().file && !binding->is_extended() &&
           binding->interim.empty();
  });
  return all;
}

std::vector<MoveStep> steps_of_move(Mode mode, const AppName& app, const FleetEntry& source,
                                    const FleetEntry& target) {
  std::vector<MoveStep> steps;
  std::set<std::string> in_stages;
  for (const Stage& stage : stages_of(mode)) {
    const FleetEntry& box = stage.side == Side::source ? source : target;
    for (const HookInfo* hook : stage.hooks) {
      for (const std::string& name : published_names(*hook, box, app))
        steps.push_back(step_on(box, app, stage.state, name));
      in_stages.insert(hook->name);
    }
  }
  for (const FleetEntry* box : {&source, &target}) {
    for (const auto& [hook, wired] : box->wiring) {
      const bool is_for_live =
          mode == Mode::offline && (hook == hooks::rollback.name || hook == hooks::after_rollback.name);
      if (!in_stages.contains(hook) && !hook.starts_with("item.") && !is_for_live)
        steps.push_back(step_on(*box, app, std::nullopt, hook));
    }
  }
  return steps;
}

}  // namespace rehome
