#include "core/agent/agent_status.h"

#include "core/host/arming.h"
#include "core/notify/metrics.h"

namespace rehome {
namespace {

RouterStatus router_status(Task& task) {
  if (!task.is_wired(hooks::route_status)) return {};
  const Result<RouterStatus> status = task.call(hooks::route_status, {});
  return status ? *status : RouterStatus{.problem = status.error().reason};
}

}  // namespace

void AgentStatus::note_loop_progress() {
  const Lock lock(mutex_);
  progress_due_ = Deadline(longest_step);
}

bool AgentStatus::is_loop_alive() const {
  const Lock lock(mutex_);
  return !progress_due_.passed();
}

std::string AgentStatus::metrics() const {
  ScopedTask scoped(services_.wiring);
  const Wiring& wiring = scoped.task().wiring();
  Exposition metrics;
  BoxGauges gauges(services_.heartbeat.is_published());
  gauges.add_box(services_.heartbeat.served_hosts(), services_.heartbeat.unlisted_asleep(),
                 arming_of_roles(wiring), services_.paging.pending());
  gauges.expose(metrics);
  moves_.expose(metrics);
  evictions_.expose(metrics);
  wiring.meter().expose(metrics);

  metrics.counter("app_restarts_total", "Restarts of each app that has had any since it came to this box.");
  for (const ServedHost& served : services_.heartbeat.served_hosts()) {
    if (served.restarts > 0) metrics.add(served.restarts, label("host", served.host.str()));
  }

  const Time now = scoped.task().now();
  metrics.gauge("standby_age_seconds", "How old the standby copy of each replicated instance is.");
  for (const auto& [host, copy] : standby_.copies())
    metrics.add((now - copy.at) / 1s, label("host", host.str()));
  metrics.gauge("standby_overdue", "Standby copies that are so old that the box pages about them.")
      .add(std::ranges::count(services_.heartbeat.standby_copies(), true, &FleetStandby::overdue));
  return metrics.str() + router_status(scoped.task()).metrics;
}

std::vector<std::string> AgentStatus::problems() const {
  std::vector<std::string> problems;
  if (!is_loop_alive()) problems.emplace_back("the agent's loop has stalled");
  if (!services_.heartbeat.is_published()) problems.emplace_back("the fleet entry cannot be written");
  if (std::string router = router_status(ScopedTask(services_.wiring).task()).problem; !router.empty())
    problems.push_back(std::move(router));
  return problems;
}

}  // namespace rehome
