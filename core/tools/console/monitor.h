// The two monitoring routes, /metrics and /healthz, and the console's cached view of the deployment behind
// them. The routes need no token, so the console's metrics name no box and no instance. An agent serves the
// same routes with data of its own.
#pragma once

#include <functional>

#include "core/host/task.h"
#include "core/notify/metrics.h"
#include "core/protocol/evidence.h"
#include "core/tools/console/exchange.h"
#include "core/tools/console/instance_index.h"
#include "sdk/cpp/base/mutex.h"

namespace rehome::console {

// The sources of the two routes. Both functions must be thread-safe.
struct Monitor {
  std::function<std::string()> metrics;                // Returns Prometheus's text format.
  std::function<std::vector<std::string>()> problems;  // Returns fixed sentences, or none if all is well.
};

// Answers a GET or a HEAD of either route. Returns nullopt for any other request.
std::optional<Reply> monitor_reply(const RequestHead& head, const Monitor& monitor);

// The console's cache of the fleet and of the instances. It limits how often the store is read, however many
// requests arrive. Thread-safe: one caller refreshes the cache while the others block.
class FleetMonitor {
 public:
  // Returns the sources for monitor_reply(), which read the store through `task`. They must not outlive it.
  Monitor monitor_for(Task& task);
  // Both answer from a snapshot, which they first read again if it is over a second old.
  Result<Overview> overview(Task& task);
  Result<InstancePage> instances(Task& task, const InstanceQuery& query);

 private:
  // Reads the fleet and the records, unless that was tried within the last quarter of a heartbeat.
  void refresh(Task& task) REQUIRES(mutex_);
  Status read_store(Task& task) REQUIRES(mutex_);
  Status read_records(Task& task) REQUIRES(mutex_);
  Status refresh_snapshot(Task& task) REQUIRES(mutex_);
  std::string metrics(Task& task);

  Mutex mutex_;
  Deadline fresh_until_ GUARDED_BY(mutex_);
  bool is_store_up_ GUARDED_BY(mutex_) = false;
  Deadline snapshot_fresh_until_ GUARDED_BY(mutex_);
  FleetSnapshot snapshot_ GUARDED_BY(mutex_);
  InstanceIndex index_ GUARDED_BY(mutex_);
  Fleet fleet_ GUARDED_BY(mutex_);
  MoveMetrics moves_ GUARDED_BY(mutex_);
  EvictionGauge evictions_ GUARDED_BY(mutex_);
};

}  // namespace rehome::console
