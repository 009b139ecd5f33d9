#include "core/agent/courier.h"

#include "core/moves/events.h"

namespace rehome {
namespace {

template <class T>
T take_all(std::mutex& mutex, T& queue) {
  const std::lock_guard lock(mutex);
  return std::exchange(queue, {});
}

}  // namespace

Courier::Courier(const Switchboard& switchboard)
    : switchboard_(switchboard), thread_([this](const std::stop_token& stop) { deliver(stop); }) {}

void Courier::log_event(const Event& event) {
  Pass pass(switchboard_);
  Task& task = pass.task();
  queue_event(task, Disk(switchboard_.current()->config().box.data_dir), event);
  waker_.wake();
}

void Courier::page(const Record& record, const Alert& alert, PageLevel level, int64_t occasion) {
  Pass pass(switchboard_);
  Task& task = pass.task();
  const std::string move = record.move ? record.move->id.str() : "";
  const Page page{
      .level = level,
      .subject = text("{}: {}", record.host, alert.subject),
      .body = text("{}.\n\nrehome move status {}", alert.subject, record.host),
      .host = record.host,
      .move = move,
      .box = switchboard_.current()->config().box.name,
      .rule = alert.rule,
      .time = task.now(),
      .key = text("{}/{}/{}{}", record.host, move, alert.rule, occasion > 0 ? text("/{}", occasion) : "")};
  const std::lock_guard lock(mutex_);
  if (!fired_.insert(page.key).second) return;
  if (!task.is_wired(hooks::page))
    return task.log(Level::warning, text("{} (no pager is wired)", page.subject));
  pages_.push_back(page);
  waker_.wake();
}

void Courier::tell(const Hook<MoveMoment>& observer, const MoveMoment& moment) {
  const std::lock_guard lock(mutex_);
  moments_.emplace_back(&observer, moment);
  waker_.wake();
}

void Courier::begin_anew() {
  take_all(mutex_, paging_).request_stop();
  waker_.wake();
}

bool Courier::deliver_pages(const std::stop_token& stop) {
  std::stop_source paging = [&] {
    const std::lock_guard lock(mutex_);
    return paging_;
  }();
  const std::stop_callback at_end(stop, [&] { paging.request_stop(); });
  Pass pass(switchboard_, paging.get_token());
  Task& task = pass.task();
  bool all_taken = true;
  for (const Page& page : take_all(mutex_, pages_)) {
    const auto taken = task.call(hooks::page, page);
    if (taken) continue;
    task.log(Level::warning, text("the page '{}' was not taken: {}", page.subject, taken.error()));
    const std::lock_guard lock(mutex_);
    pages_.push_back(page);
    all_taken = false;
  }
  return all_taken;
}

bool Courier::tell_observers(Task& task) {
  for (const auto& [observer, moment] : take_all(mutex_, moments_)) {
    const Status heard = task.call_if_wired(*observer, moment);
    if (!heard) task.log(Level::warning, text("{}: {}: {}", moment.host, observer->name, heard.error()));
  }
  return flush_events(task, Disk(task.wiring().config().box.data_dir));
}

void Courier::deliver(const std::stop_token& stop) {
  Backoff backoff(1s, 1min);
  while (!stop.stop_requested()) {
    const bool paged = deliver_pages(stop);
    const bool delivered = tell_observers(Pass(switchboard_, stop).task()) && paged;
    if (delivered) backoff.reset();
    // Commands also leave events in the outbox, and cannot wake this thread.
    waker_.sleep(stop, delivered ? switchboard_.current()->config().moves.heartbeat : backoff.next());
  }
}

}  // namespace rehome
