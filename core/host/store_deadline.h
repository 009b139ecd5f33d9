// One deadline for all the store calls of a cut. Each call has its own timeouts and retries, and several in a
// row would keep a stopped app waiting for minutes. The agent attaches a StoreDeadline to a Task, and Wiring
// applies it to each store call that the task leads to.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "sdk/cpp/base/mutex.h"
#include "sdk/cpp/base/time.h"

namespace rehome {

// Tracks how long each store has been silent. A store is silent from the first call that it leaves
// unanswered, until it answers any call or is not called for a second. Once it has been silent for the limit,
// every call to it fails at once. A store is named by the URL in a hook's arguments, where "" is the control
// store. Thread-safe.
class StoreDeadline {
 public:
  // Sets how long a store may be silent. With no limit there is no deadline.
  void set_silence_limit(std::optional<Duration> limit);
  bool is_set() const;

  // Wiring calls these before and after each store call. `expected` is how long the call may normally take,
  // such as the timeout of a store.wait.
  void note_call(const std::string& store, Duration expected);
  void note_end(const std::string& store, bool was_answered);

  // Returns the time until calls to `store` must fail, which is zero once it is given up. Otherwise returns
  // nothing unless there is a limit and the store is silent with a call in progress.
  std::optional<Duration> left(const std::string& store) const;
  // Returns the longest current silence of any store, or zero if none is silent.
  Duration longest_silence() const;

  // Makes every call to `store` fail while a limit is set, as if its time had run out.
  void give_up(const std::string& store);
  // Lets the stores that were given up be called again.
  void begin_anew();

 private:
  using Clock = std::chrono::steady_clock;
  struct Store {
    int calls = 0;  // The number of calls in progress.
    std::optional<Clock::time_point> silent_since;
    Clock::time_point last_end;
    bool is_given_up = false;
  };

  std::optional<Duration> left_for(const Store& store) const REQUIRES(mutex_);

  mutable Mutex mutex_;
  std::optional<Duration> limit_ GUARDED_BY(mutex_);
  std::map<std::string, Store> stores_ GUARDED_BY(mutex_);
};

}  // namespace rehome
