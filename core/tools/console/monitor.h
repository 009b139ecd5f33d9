// The two routes for monitoring, which need no token: /metrics and /healthz.
#pragma once

#include <functional>

#include "core/host/task.h"
#include "core/notify/move_tally.h"
#include "core/protocol/evidence.h"
#include "core/tools/console/exchange.h"
#include "core/tools/console/instance_index.h"
#include "sdk/cpp/base/mutex.h"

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
  void refresh(Task& task) REQUIRES(mutex_);
  Status read_store(Task& task) REQUIRES(mutex_);
  Status read_records(Task& task) REQUIRES(mutex_);
  std::string metrics(Task& task);

  Mutex mutex_;
  Deadline fresh_until_ GUARDED_BY(mutex_);
  bool is_store_up_ GUARDED_BY(mutex_) = false;
  Deadline index_fresh_until_ GUARDED_BY(mutex_);
  InstanceIndex index_ GUARDED_BY(mutex_);
  Fleet fleet_ GUARDED_BY(mutex_);
  MoveTally moves_ GUARDED_BY(mutex_);
};

}  // namespace rehome::console
