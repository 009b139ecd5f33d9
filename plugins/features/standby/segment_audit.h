// Finds the segments of a standby copy that the store has lost or damaged.
#pragma once

#include <map>

#include "plugins/lib/transfer/sender.h"
#include "sdk/cpp/base/mutex.h"

namespace rehome::standby {

// Reads each segment back once, again when the store's stamp of it changes, and again every week. What it has
// read is kept only in memory. Thread-safe, with one call at a time for each host.
class SegmentAudit {
 public:
  // False if a segment of the sender's rounds is missing or damaged. It reads at least one segment that is
  // due, and leaves the rest for later calls once `budget` is spent.
  Result<bool> finds_intact(Call& call, const Key& key, const HostName& host, const LaneId& lane,
                            const Sender& sender, Duration budget);
  void forget(const HostName& host);

 private:
  struct Check {
    std::string stamp;
    Time at;
  };
  using Checks = std::map<std::string, Check>;  // By the segment's key.

  Checks& checks_of(const HostName& host);

  Mutex mutex_;
  std::map<HostName, Checks> checks_ GUARDED_BY(mutex_);
};

}  // namespace rehome::standby
