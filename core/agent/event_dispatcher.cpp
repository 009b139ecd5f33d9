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

void EventDispatcher::notify(const Hook<MoveMoment>& observer, const MoveMoment& moment) {
  const Lock lock(mutex_);
  moments_.emplace_back(&observer, moment);
  waker_.wake();
}

EventDispatcher::Moments EventDispatcher::take_moments() {
  const Lock lock(mutex_);
  return std::exchange(moments_, {});
}

bool EventDispatcher::call_observers(Task& task) {
  for (const auto& [observer, moment] : take_moments()) {
    const Status heard = task.call_if_wired(*observer, moment);
    if (!heard) task.log(Level::warning, text("{}: {}: {}", moment.host, observer->name, heard.error()));
  }
  return flush_events(task, Disk(task.wiring().config().box.data_dir));
}

void EventDispatcher::deliver(const std::stop_token& stop) {
  Backoff backoff(1s, 1min);
  while (!stop.stop_requested()) {
    const bool delivered = call_observers(ScopedTask(wiring_, stop).task());
    if (delivered) backoff.reset();
    // Commands also leave events in the outbox, and cannot wake this thread.
    waker_.sleep(stop, delivered ? wiring_.current()->config().moves.heartbeat : backoff.next());
  }
}

}  // namespace rehome
