// Calls the observer hooks `log_event`, `after_open` and `after_rollback` from a thread of its own, so that a
// slow observer never holds up a move. Reporter, TransitionDriver and RoleRunner give it the work.
#pragma once

#include <deque>
#include <thread>

#include "core/agent/current_wiring.h"
#include "core/agent/waker.h"
#include "sdk/cpp/hooks/observers.h"

namespace rehome {

// Any thread may use it. Its thread runs from construction to destruction.
class EventDispatcher {
 public:
  explicit EventDispatcher(const CurrentWiring& current_wiring);

  // Queues the event in the outbox on disk. It is retried until `log_event` takes it, also after a restart.
  void log_event(const Event& event);
  // Queues one call of the observer in memory. It is not retried, and a crash loses it.
  void notify(const Hook<MoveMoment>& observer, const MoveMoment& moment);
  // Retries the waiting events now.
  void on_reload() { waker_.wake(); }

 private:
  using Moments = std::deque<std::pair<const Hook<MoveMoment>*, MoveMoment>>;

  void deliver(const std::stop_token& stop);
  Moments take_moments();
  // Returns whether the outbox is now empty.
  bool call_observers(Task& task);

  const CurrentWiring& wiring_;
  Mutex mutex_;
  Moments moments_ GUARDED_BY(mutex_);
  Waker waker_;
  std::jthread thread_;
};

}  // namespace rehome
