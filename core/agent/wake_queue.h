// Decides when each sleeping instance that is needed gets its wake, and runs those on threads of its own, so that
// nothing that the main loop does delays one. It also finds the sleepers whose timers are due.
//
// At most `max_wakes` run at once. A host has one place in the queue, however many requests wait for it, and
// hosts take their turns in order. Wakes for timers, and those that first restore an evicted instance, get half
// of the slots at most.
#pragma once

#include <deque>
#include <list>

#include "core/agent/agent_services.h"

namespace rehome {

class WakeQueue {
 public:
  // Wakes the instance, and returns once it is healthy or has failed. It is called with the host's lock.
  using Wake = std::function<void(Task&, const HostName&)>;

  // It serves the `wake` hook, and must outlive every call of that.
  WakeQueue(AgentServices& services, Wake wake);

  void start();
  // Cancels the wakes that are under way, and waits for them.
  void stop() { thread_ = {}; }

 private:
  enum class Lane { request, background };
  struct Running {
    HostName host;
    Lane lane = Lane::request;
    std::atomic<bool> is_done = false;
    std::jthread thread;
  };

  void ask(const HostName& host, bool is_for_request);
  void run(const std::stop_token& stop);
  Duration ask_for_due_timers(Task& task);
  void start_next(std::list<Running>& running, int64_t most);
  void wake_when_unlocked(const HostName& host, const std::stop_token& stop) const;

  AgentServices& services_;
  Wake wake_;
  Mutex mutex_;
  std::map<HostName, Lane> asked_ GUARDED_BY(mutex_);  // Those that wait or run.
  // A host that has moved up to `requests_` may still be in `background_`.
  std::deque<HostName> requests_ GUARDED_BY(mutex_);
  std::deque<HostName> background_ GUARDED_BY(mutex_);
  Waker waker_;
  std::jthread thread_;
};

}  // namespace rehome
