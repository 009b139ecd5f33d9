// Tells the observers of events and moments from a thread of its own, so that they never hold a move up.
#pragma once

#include <deque>
#include <thread>

#include "core/agent/current_wiring.h"
#include "core/agent/waker.h"
#include "sdk/cpp/hooks/observers.h"

namespace rehome {

// Events wait on disk until they are taken. A moment is told once.
class EventDispatcher {
 public:
  explicit EventDispatcher(const CurrentWiring& current_wiring);

  void log_event(const Event& event);
  void notify(const Hook<MoveMoment>& observer, const MoveMoment& moment);
  // Tries again now what is waiting.
  void on_reload() { waker_.wake(); }

 private:
  using Moments = std::deque<std::pair<const Hook<MoveMoment>*, MoveMoment>>;

  void deliver(const std::stop_token& stop);
  Moments take_moments();
  bool call_observers(Task& task);

  const CurrentWiring& wiring_;
  std::mutex mutex_;
  Moments moments_;
  Waker waker_;
  std::jthread thread_;
};

}  // namespace rehome
