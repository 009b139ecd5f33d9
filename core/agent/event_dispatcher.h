// Calls the observer hook `log_event` from a thread of its own, so that a slow observer never holds up a
// move. Reporter and TransitionDriver give it the events.
#pragma once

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
  // Retries the waiting events now.
  void on_reload() { waker_.wake(); }

 private:
  void deliver(const std::stop_token& stop);

  const CurrentWiring& wiring_;
  Waker waker_;
  std::jthread thread_;
};

}  // namespace rehome
