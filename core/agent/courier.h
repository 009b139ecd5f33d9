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

  // Gives up on a pager that is slow to answer, and tries again now what is waiting.
  void begin_anew();

 private:
  void deliver(const std::stop_token& stop);
  bool tell_observers(Task& task);
  bool deliver_pages(const std::stop_token& stop);

  const Switchboard& switchboard_;
  std::mutex mutex_;
  std::stop_source paging_;
  std::set<std::string> fired_;
  std::deque<Page> pages_;
  std::deque<std::pair<const Hook<MoveMoment>*, MoveMoment>> moments_;
  Waker waker_;
  std::jthread thread_;
};

}  // namespace rehome
