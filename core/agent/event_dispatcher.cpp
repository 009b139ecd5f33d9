#include "core/agent/event_dispatcher.h"

#include "core/notify/events.h"

namespace rehome {

EventDispatcher::EventDispatcher(const CurrentWiring& current_wiring)
    : wiring_(current_wiring), thread_([this](const std::stop_token& stop) { deliver(stop); }) {}

void EventDispatcher::log_event(const Event& event) {
  ScopedTask scoped(wiring_);
  Task& task = scoped.task();
  queue_event(task, Disk(wiring_.current()->config().box.data_dir), event);
  waker_.wake();
}

void EventDispatcher::deliver(const std::stop_token& stop) {
  const Disk disk(wiring_.current()->config().box.data_dir);
  Backoff backoff(1s, 1min);
  while (!stop.stop_requested()) {
    const bool delivered = flush_events(ScopedTask(wiring_, stop).task(), disk);
    if (delivered) backoff.reset();
    // Commands also leave events in the outbox, and cannot wake this thread.
    waker_.sleep(stop, delivered ? wiring_.current()->config().moves.heartbeat : backoff.next());
  }
}

}  // namespace rehome
