#include "core/agent/agent_status.h"

#include "core/agent/agent_services.h"
#include "core/host/arming.h"
#include "core/notify/box_gauges.h"

namespace rehome {

void AgentStatus::note_copy(const HostName& host, std::optional<Time> at, Duration period) {
  const std::lock_guard lock(mutex_);
  copies_.erase(host);
  if (at) copies_[host] = {*at, true, period};
}

void AgentStatus::expect_copy(const HostName& host, Time now) {
  const std::lock_guard lock(mutex_);
  copies_.try_emplace(host, Copy{now});
}

std::map<HostName, AgentStatus::Copy> AgentStatus::copies() const {
  const std::lock_guard lock(mutex_);
  return copies_;
}

void AgentStatus::pulse() {
  const std::lock_guard lock(mutex_);
  next_pulse_ = Deadline(longest_step);
}

bool AgentStatus::is_turning() const {
  const std::lock_guard lock(mutex_);
  return !next_pulse_.passed();
}

std::string AgentStatus::metrics(const AgentServices& services) const {
  ScopedTask scoped(services.wiring);
  const Wiring& wiring = scoped.task().wiring();
  Exposition metrics;
  BoxGauges gauges(services.heartbeat.is_published());
  gauges.add_box(services.heartbeat.served_hosts(), arming_of_roles(wiring), services.paging.pending());
  gauges.expose(metrics);
  moves_.expose(metrics);
  wiring.meter().expose(metrics);

  metrics.counter("app_restarts_total", "Restarts of each app that has had any since it came to this box.");
  for (const ServedHost& served : services.heartbeat.served_hosts()) {
    if (served.restarts > 0) metrics.add(served.restarts, label("host", served.host.str()));
  }

  const Time now = scoped.task().now();
  metrics.gauge("standby_age_seconds", "How old the standby copy of each replicated instance is.");
  const std::lock_guard lock(mutex_);
  for (const auto& [host, copy] : copies_) metrics.add((now - copy.at) / 1s, label("host", host.str()));
  return metrics.str();
}

std::vector<std::string> AgentStatus::problems(const AgentServices& services) const {
  std::vector<std::string> problems;
  if (!is_turning()) problems.emplace_back("the agent's loop has stalled");
  if (!services.heartbeat.is_published()) problems.emplace_back("the fleet entry cannot be written");
  return problems;
}

}  // namespace rehome
