// Delivers the observer hooks `after_open` and `after_rollback` at least once. Each call waits as a file in
// data_dir until every provider has answered ok. RoleRunner adds them.
#pragma once

#include <thread>

#include "core/agent/current_wiring.h"
#include "core/agent/waker.h"
#include "sdk/cpp/hooks/observers.h"

namespace rehome {

// A call of an observer that has yet to reach all of its providers.
struct Notice {
  static constexpr int64_t format = 1;
  std::string hook;
  MoveMoment moment;
  Time at;                            // When it was added. Each provider gets its notices in this order.
  std::vector<std::string> taken_by;  // The providers that have answered ok.
  REHOME_FIELDS(hook, moment, at, taken_by)
};

// Reads the notices in the outbox `folder`, by file. One that cannot be read is logged and left out.
Result<std::map<Path, Notice>> read_notices(const Context& context, const Path& folder);

// Any thread may use it. Its thread runs from construction to destruction, and begins with the notices that
// an earlier agent left.
class Notices {
 public:
  explicit Notices(const CurrentWiring& current_wiring);

  // Adds a call, unless the observer is off. It is durable on return, unless the disk is full: then it waits
  // in memory, so that the move is not held up.
  void add(Task& task, const Hook<MoveMoment>& observer, const MoveMoment& moment);
  // Retries the waiting calls now.
  void on_reload() { waker_.wake(); }

 private:
  void deliver(const std::stop_token& stop);
  // Returns whether the outbox could be listed.
  bool load(Task& task);
  // Offers each notice to the providers that lack it. Returns whether none is left.
  bool offer_all(Task& task);
  // Saves the notice, or removes it once `is_done`. An error is only logged.
  void keep(Task& task, const Notice& notice, bool is_done);

  const CurrentWiring& wiring_;
  const Path folder_;
  Mutex mutex_;
  std::map<Path, Notice> waiting_ GUARDED_BY(mutex_);  // By file. The mutex also covers writes to the files.
  Waker waker_;
  std::jthread thread_;
};

}  // namespace rehome
