// A client of the sample app, which keeps writing while the app moves and remembers what was acknowledged.
#pragma once

#include <thread>

#include "core/tools/sandbox/scratch_fleet.h"
#include "sdk/cpp/base/mutex.h"

namespace rehome::sandbox {

// Makes one request to the sample app on 127.0.0.1. Returns the body if the answer is a success.
std::optional<std::string> ask_sample(int64_t port, const char* method, const std::string& path,
                                      Duration limit);

// Adds one numbered entry after another, on whichever box answers, until it is destroyed. Thread-safe.
class SampleWriter {
 public:
  // `limit` is how long one request may take.
  SampleWriter(const std::deque<FleetBox>& boxes, Duration interval, Duration limit);

  // Returns how many writes the app has acknowledged on `box`.
  size_t taken_by(const FleetBox& box) const;

  struct Audit {
    size_t acknowledged = 0;
    size_t lost_rows = 0;   // Those that the database lacks.
    size_t lost_files = 0;  // Those whose file is absent or has other bytes.
  };
  // Compares the writes that have been acknowledged so far with what the app on `box` has. Fails if the app
  // does not answer there.
  Result<Audit> audit(const FleetBox& box) const;

 private:
  void write(const std::vector<int64_t>& ports, Duration interval, const std::stop_token& stop);

  const Duration limit_;
  mutable Mutex mutex_;
  std::map<int64_t, std::vector<int64_t>> acknowledged_ GUARDED_BY(mutex_);  // The entries, by port.
  std::jthread thread_;
};

}  // namespace rehome::sandbox
