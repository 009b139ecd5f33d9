// What an agent tells the systems that monitor it: Prometheus metrics, the problems that its health endpoint
// lists, and whether its main loop is alive, for the service manager's watchdog.
#pragma once

#include "core/agent/standby_copies.h"
#include "core/notify/metrics.h"

namespace rehome {

// Any thread may use it. No method calls the store.
class AgentStatus {
 public:
  AgentStatus(const AgentServices& services, const StandbyCopies& standby)
      : services_(services), standby_(standby), moves_(services.box.name), evictions_(services.box.name) {}

  // Counts the record's move and eviction in the metrics.
  void note_record(const Record& record) {
    moves_.see(record);
    evictions_.see(record);
  }

  // The main loop calls this before each of its steps, none of which takes longer than a few hook calls.
  void note_loop_progress();
  // Whether the main loop has made progress within `longest_step`.
  bool is_loop_alive() const;

  // Returns the metrics in Prometheus's text format.
  std::string metrics() const;
  // Returns a sentence for each reason why the agent is unhealthy.
  std::vector<std::string> problems() const;

 private:
  static constexpr Duration longest_step = 3min;

  const AgentServices& services_;
  const StandbyCopies& standby_;
  MoveMetrics moves_;
  EvictionGauge evictions_;
  mutable Mutex mutex_;
  Deadline progress_due_ GUARDED_BY(mutex_){longest_step};
};

}  // namespace rehome
