// The InstanceSupervisor of each instance that needs one. A sleeping instance has none until it is woken or
// its record changes.
#pragma once

#include "core/agent/instance_supervisor.h"

namespace rehome {

// Any thread may use it.
class Supervisors {
 public:
  explicit Supervisors(AgentServices& services) : services_(services) {}

  // Creates the supervisor if need be.
  std::shared_ptr<InstanceSupervisor> of(const HostName& host) {
    const Lock lock(mutex_);
    std::shared_ptr<InstanceSupervisor>& found = all_[host];
    if (!found) found = std::make_shared<InstanceSupervisor>(services_, host);
    return found;
  }

  // Destroys the supervisor, unless somebody is using it.
  void drop(const HostName& host) {
    const Lock lock(mutex_);
    if (const auto found = all_.find(host); found != all_.end() && found->second.use_count() == 1)
      all_.erase(found);
  }

 private:
  AgentServices& services_;
  Mutex mutex_;
  std::map<HostName, std::shared_ptr<InstanceSupervisor>> all_ GUARDED_BY(mutex_);
};

}  // namespace rehome
