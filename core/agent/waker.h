// Two tools for the agent's background loops: a sleep that another thread can end, and growing delays between
// retries.
#pragma once

#include <condition_variable>
#include <mutex>
#include <stop_token>
#include <utility>

#include "sdk/cpp/base/time.h"

namespace rehome {

// Lets one thread sleep until there is something to do. Any thread may wake it. A Waker that nobody wakes is
// a sleep that a stop token can end.
class Waker {
 public:
  void wake() {
    const std::lock_guard lock(mutex_);
    woken_ = true;
    changed_.notify_all();
  }

  // Sleeps until wake(), `stop` or the timeout. It returns at once if wake() was called since the last sleep.
  void sleep(const std::stop_token& stop, Duration longest) {
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, stop, longest, [this] { return woken_; });
    woken_ = false;
  }

 private:
  std::mutex mutex_;  // Guards `woken_`. It is not a Mutex, which cannot wait on a stop token.
  std::condition_variable_any changed_;
  bool woken_ = false;
};

// Delays that double from `first` up to `longest`. Not thread-safe.
class Backoff {
 public:
  Backoff(Duration first, Duration longest) : first_(first), longest_(longest), next_(first) {}
  Duration next() { return std::exchange(next_, std::min(2 * next_, longest_)); }
  void reset() { next_ = first_; }

 private:
  Duration first_;
  Duration longest_;
  Duration next_;
};

}  // namespace rehome
