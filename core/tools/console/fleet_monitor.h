// What the console keeps in mind of the deployment: its instances, and metrics that name no box or instance.
#pragma once

#include "core/host/task.h"
#include "core/notify/move_tally.h"
#include "core/protocol/evidence.h"
#include "core/tools/console/monitor.h"
#include "core/tools/console/roster.h"

namespace rehome::console {

// It asks the store only now and then, however often it is asked. Any thread may use it.
class FleetMonitor {
 public:
  // It borrows the task.
  Monitor as_seen_by(Task& task);
  Result<InstancePage> instances(Task& task, const InstanceQuery& query);

 private:
  // Holds the mutex.
  std::unique_lock<std::mutex> catch_up(Task& task);
  Status read_store(Task& task);
  Status read_records(Task& task);
  std::string metrics(Task& task);

  std::mutex mutex_;
  Deadline current_until_;
  bool is_store_up_ = false;
  Deadline roster_current_until_;
  Roster roster_;
  Fleet fleet_;
  MoveTally moves_;
};

}  // namespace rehome::console
