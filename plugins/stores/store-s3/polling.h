// Waiting for an object to change, which S3 can only be asked again and again.
#pragma once

#include "plugins/stores/store-s3/reading.h"
#include "sdk/cpp/hooks/store.h"

namespace rehome::s3 {

// Changes come in bursts, so it asks often after one, and ever less often while all is quiet. Any thread may
// use it.
class Poller {
 public:
  Result<Sighting> wait(Context& context, Bucket& bucket, const WaitRequest& request);

 private:
  using Clock = std::chrono::steady_clock;
  struct Seen {
    std::string version;
    Clock::time_point since;
  };
  // For a serial that has the mark of write_limit.h: its version, and a count that rises for a while.
  std::string version_to_show(const Sighting& seen);
  Duration interval_for(const WaitRequest& request);

  std::mutex mutex_;
  std::map<std::string, Seen> seen_;
  std::string limited_serial_;  // The last version that had that mark.
  Stopwatch since_limited_serial_;
};

}  // namespace rehome::s3
