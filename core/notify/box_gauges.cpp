#include "core/notify/metrics.h"

#include "sdk/cpp/hooks/roles.h"

namespace rehome {

BoxGauges::BoxGauges(bool is_store_up) : is_store_up_(is_store_up) {
  for (const HookInfo* role : hooks::all_roles) unarmed_[role->name] = 0;
}

void BoxGauges::add_box(const std::vector<ServedHost>& hosts, const std::map<std::string, RoleState>& roles,
                        int64_t pending_pages) {
  for (const ServedHost& served : hosts) {
    ++(served.running ? running_ : stopped_);
    unhealthy_ += served.problem.empty() ? 0 : 1;
  }
  for (auto& [role, count] : unarmed_) count += roles.contains(role) && roles.at(role).armed ? 0 : 1;
  pending_pages_ += pending_pages;
}

void BoxGauges::expose(Exposition& metrics) const {
  metrics.gauge("store_up", "Whether the store answered when it was last asked.").add(is_store_up_ ? 1 : 0);
  metrics.gauge("instances", "Instances that no move holds, by whether their app runs.");
  metrics.add(running_, label("state", "running"));
  metrics.add(stopped_, label("state", "stopped"));
  metrics.gauge("instances_unhealthy", "Those of them that have a problem.").add(unhealthy_);
  metrics.gauge("pages_pending", "Pages that a pager has yet to take.").add(pending_pages_);
  metrics.gauge("roles_not_armed", "Boxes that have not armed the role.");
  for (const auto& [role, count] : unarmed_) metrics.add(count, label("role", role));
}

}  // namespace rehome
