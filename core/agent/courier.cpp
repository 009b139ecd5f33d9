#include "core/agent/courier.h"

#include "core/notify/events.h"

namespace rehome {

Courier::Courier(const Switchboard& switchboard)
    : switchboard_(switchboard), thread_([this](const std::stop_token& stop) { deliver(stop); }) {}

void Courier::log_event(const Event& event) {
  Pass pass(switchboard_);
  Task& task = pass.task();
  queue_event(task, Disk(switchboard_.current()->config().box.data_dir), event);
  waker_.wake();
}

void Courier::tell(const Hook<MoveMoment>& observer, const MoveMoment& moment) {
  const std::lock_guard lock(mutex_);
  moments_.emplace_back(&observer, moment);
  waker_.wake();
}

Courier::Moments Courier::take_moments() {
  const std::lock_guard lock(mutex_);
  return std::exchange(moments_, {});
}

bool Courier::tell_observers(Task& task) {
  for (const auto& [observer, moment] : take_moments()) {
    const Status heard = task.call_if_wired(*observer, moment);
    if (!heard) task.log(Level::warning, text("{}: {}: {}", moment.host, observer->name, heard.error()));
  }
  return flush_events(task, Disk(task.wiring().config().box.data_dir));
}

void Courier::deliver(const std::stop_token& stop) {
  Backoff backoff(1s, 1min);
  while (!stop.stop_requested()) {
    const bool delivered = tell_observers(Pass(switchboard_, stop).task());
    if (delivered) backoff.reset();
    // Commands also leave events in the outbox, and cannot wake this thread.
    waker_.sleep(stop, delivered ? switchboard_.current()->config().moves.heartbeat : backoff.next());
  }
}

}  // namespace rehome
