#include "plugins/roles/landing/arriving_asleep.h"

#include "plugins/roles/landing/items.h"
#include "plugins/roles/landing/memory.h"
#include "sdk/cpp/hooks/sleep.h"
#include "sdk/internal/box/sleep_note.h"
#include "sdk/internal/box/start_check.h"

namespace rehome::landing {

bool can_sleep_here(const Call& call, const App& app) {
  return app.sleep && call.is_wired(hooks::route_doze);
}

bool arrives_asleep(const Call& call, const RoleRequest& request, const std::optional<Time>& since) {
  return since && request.record.wish == Wish::running && can_sleep_here(call, request.instance.app);
}

bool may_skip_probe(const Call& call, const RoleRequest& request, const std::optional<Time>& since,
                    const std::string& build) {
  const Move& move = request.record.move.value();
  return move.shares_trial && move.upgrade.empty() && arrives_asleep(call, request, since) &&
         call.state<LandingState>().proven.has(request.record.app, build, request.wiring);
}

Status await_port(Call& call, const Instance& instance) {
  if (instance.app.ports.first == 0 || !can_sleep_here(call, instance.app) ||
      TRY(row_of(call, instance.host)).port != 0)
    return {};
  return waiting(
      Code::conflict,
      "instances that are awake or moving have all ports of app {}; wait for one to sleep, or give "
      "the app a wider range",
      instance.app.name);
}

Status leave_asleep(Call& call, const RoleRequest& request, Time since) {
  const Record& record = request.record;
  const Marker marker = TRY(matching_marker(request.instance, record.incarnation, record.generation));
  TRY(prepare_start(call, call.box(), request.disk, request.instance, marker,
                    &memory_of(call, record).lease));
  // The other box's clock may be ahead.
  TRY(save_sleep_note(
      Disk(call.box().data_dir), record.host,
      {record.incarnation, record.generation, SleepPhase::drowsy, std::min(since, call.now())}));
  return call.fault_point("landing.asleep");
}

}  // namespace rehome::landing
