// Serves the `progress` hook: adds up what plugins say, and publishes it a few times a second. That is done
// on a thread of each move's own, so no work waits for the store on its account.
#pragma once

#include <thread>

#include "core/agent/current_wiring.h"
#include "core/agent/waker.h"
#include "sdk/cpp/hooks/seams.h"
#include "sdk/cpp/types/record.h"
#include "sdk/cpp/types/report.h"

namespace rehome {

class ProgressPublisher {
 public:
  explicit ProgressPublisher(const CurrentWiring& current_wiring);

  // Steps for a host count between these two. In a pause, give the cut's `stores`. The progress is then also
  // published each second as a pulse, which tells the other box that this one is at work, and tells `stores`
  // that a store which is slow to take a segment still answers.
  void open(const Record& record, StoreDeadline* stores = nullptr);
  // Nothing is published after it has returned.
  void close(const HostName& host);

 private:
  struct Snapshot {
    std::string operation;
    Progress progress;
    Time began;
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
  // The caller holds the lock.
  void start_publisher(const HostName& host, Entry& entry);
  void publish(const HostName& host, const std::stop_token& stop);

  const CurrentWiring& wiring_;
  std::mutex mutex_;
  std::map<HostName, Entry> entries_;
};

}  // namespace rehome
