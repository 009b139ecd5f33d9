// Calls the observers from a thread of its own, so that they never hold a move up.
#pragma once

#include <deque>
#include <set>
#include <thread>

#include "core/agent/switchboard.h"
#include "core/agent/waker.h"
#include "sdk/model/hooks/observers.h"
#include "sdk/model/hooks/roles.h"

namespace rehome {

// Events wait on disk. Pages wait in memory, and are tried again until a pager takes them.
class Courier {
 public:
  explicit Courier(const Switchboard& switchboard);

  void log_event(const Event& event);
  // Does nothing when this rule has fired for this host, move and `occasion` before.
  void page(const Record& record, const Alert& alert, PageLevel level = PageLevel::incident,
            int64_t occasion = 0);
  void tell(const Hook<MoveMoment>& observer, const MoveMoment& moment);

  // Tries again now what is waiting.
  void wake() { waker_.wake(); }

 private:
  void deliver(const std::stop_token& stop);
  bool deliver_all(Task& task);
  bool deliver_pages(Task& task);

  const Switchboard& switchboard_;
  std::mutex mutex_;
  std::set<std::string> fired_;
  std::deque<Page> pages_;
  std::deque<std::pair<const Hook<MoveMoment>*, MoveMoment>> moments_;
  Waker waker_;
  std::jthread thread_;
};

}  // namespace rehome
