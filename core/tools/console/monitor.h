// The two routes for monitoring, which need no token: /metrics and /healthz.
#pragma once

#include <functional>

#include "core/host/task.h"
#include "core/notify/move_tally.h"
#include "core/protocol/evidence.h"
#include "core/tools/console/exchange.h"
#include "core/tools/console/instance_index.h"

namespace rehome::console {

struct Monitor {
  std::function<std::string()> metrics;
  std::function<std::vector<std::string>()> problems;  // Fixed sentences. None when it is healthy.
};

// Nothing for any other request.
std::optional<Reply> monitor_reply(const RequestHead& head, const Monitor& monitor);

// It asks the store only now and then, however often it is asked. Any thread may use it.
class FleetMonitor {
 public:
  // It borrows the task.
  Monitor monitor_for(Task& task);
  Result<InstancePage> instances(Task& task, const InstanceQuery& query);

 private:
  // Holds the mutex.
  std::unique_lock<std::mutex> refresh(Task& task);
  Status read_store(Task& task);
  Status read_records(Task& task);
  std::string metrics(Task& task);

  std::mutex mutex_;
  Deadline fresh_until_;
  bool is_store_up_ = false;
  Deadline index_fresh_until_;
  InstanceIndex index_;
  Fleet fleet_;
  MoveTally moves_;
};

}  // namespace rehome::console
