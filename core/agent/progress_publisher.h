// Serves the `progress` hook. It adds up the steps that plugins report, and writes the total to the store a
// few times a second, for commands to display. Each move has a thread of its own for that, so no work waits
// for these writes. RoleRunner says when to publish.
#pragma once

#include <thread>

#include "core/agent/current_wiring.h"
#include "core/agent/waker.h"
#include "sdk/cpp/hooks/seams.h"
#include "sdk/cpp/types/record.h"
#include "sdk/cpp/types/report.h"

namespace rehome {

// Any thread may use it.
class ProgressPublisher {
 public:
  explicit ProgressPublisher(const CurrentWiring& current_wiring);

  // Starts counting the steps for the record's host from zero. In a pause, pass the cut's store deadline,
  // which must live until close(). The progress is then written about once a second even if it has not
  // changed. That write, the pulse, shows the other box that this one is at work. It also shows `stores` that
  // a store which is slow to accept a segment still answers.
  void open(const Record& record, StoreDeadline* stores = nullptr);
  // Waits for the host's thread, so nothing is published after it has returned. Idempotent.
  void close(const HostName& host);

 private:
  struct Snapshot {
    std::string operation;
    Progress progress;
    Time began;  // When the present activity began.
    bool has_changed = false;
    StoreDeadline* stores = nullptr;
    std::string data_store;
    Deadline next_pulse;
  };
  struct Entry {
    Snapshot snapshot;
    std::jthread publisher;
  };

  void add_step(const ProgressStep& step);
  void start_publisher(const HostName& host, Entry& entry) REQUIRES(mutex_);
  void publish(const HostName& host, const std::stop_token& stop);

  const CurrentWiring& wiring_;
  Mutex mutex_;
  std::map<HostName, Entry> entries_ GUARDED_BY(mutex_);
};

}  // namespace rehome
