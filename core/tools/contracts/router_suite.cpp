// The contract of the route hooks: any call may be repeated, or come without the one before it.
#include <thread>

#include "core/tools/contracts/lone_box.h"
#include "sdk/cpp/hooks/observers.h"

namespace rehome::contracts {
namespace {

// A role repeats a call that waits.
Result<Nothing> route_patiently(Trial& trial, Context& context, const Hook<MoveMoment>& hook,
                                const MoveMoment& moment) {
  for (const Deadline deadline(trial.plan.limit);; std::this_thread::sleep_for(50ms)) {
    Result<Nothing> routed = ask(context, hook, moment);
    if (routed || routed.error().outcome == Outcome::fail || deadline.passed()) return routed;
  }
}

Status route_in_any_order(Trial& trial, const Config& config) {
  using namespace hooks;
  const MoveMoment moment = TRY(sample_moment(config));
  bool has_answered = false;
  std::string before = "any other";
  for (const Hook<MoveMoment>* hook : {&route_point, &route_resume, &route_resume, &route_pause, &route_pause,
                                       &route_point, &route_point, &route_resume}) {
    // The plugin is started anew for each call, as after a restart of the agent.
    BoxHooks box(config);
    if (!box.task().is_wired(*hook)) continue;
    trial.begin(text("a call of {} {} {}", hook->name, has_answered ? "after" : "before", before));
    const Result<Nothing> routed = route_patiently(trial, box.task(), *hook, moment);
    if (!has_answered && failed_with(routed, Code::unavailable) && routed.error().outcome == Outcome::wait)
      return trial.cannot_run(text("its service is out of reach ({})", routed.error()));
    TRY(routed);
    has_answered = true;
    before = hook->name;
  }
  trial.note = "it does not show where requests go";
  return {};
}

}  // namespace

Case router_case() {
  return {"router", "accept each route hook in any order, and more than once", [](Trial& trial) {
            return on_lone_box(trial,
                               [&](const Config& config) { return route_in_any_order(trial, config); });
          }};
}

}  // namespace rehome::contracts
