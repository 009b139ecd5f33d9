// Detects segments of a standby copy that the store has lost or damaged, so that the copier can send the data
// again before a relocation needs it.
#pragma once

#include <map>

#include "plugins/lib/transfer/sender.h"
#include "sdk/cpp/base/mutex.h"

namespace rehome::standby {

// Reads each segment back once, again when its stamp in the store changes, and again every week. It remembers
// that only in memory. Thread-safe, provided that calls for the same host do not overlap.
class SegmentAudit {
 public:
  // Returns false if a segment of the sender's rounds is missing or damaged. It reads at least one segment
  // that is due, and leaves the rest for later calls once `budget` is spent. A segment that cannot be read
  // just now is only logged.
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
