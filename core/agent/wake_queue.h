// Decides when each sleeping instance that is needed gets its wake, and runs those on threads of its own, so
// that nothing that the main loop does delays one. It also finds the sleepers whose timers are due.
//
// There are `max_wakes` slots. A host has one place in the queue, however many requests wait for it, and
// hosts take their turns in order. Wakes for timers get half of the slots at most, and so do those that first
// restore an evicted instance. A wake that takes long gives its slot up, so that apps which hang keep no
// other from waking.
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
  enum class Lane { request, timer, restore };
  struct Running {
    HostName host;
    Lane lane = Lane::request;
    Deadline slot_until;
    std::atomic<bool> is_done = false;
    std::jthread thread;
  };

  void ask(const HostName& host, bool is_for_request);
  void run(const std::stop_token& stop);
  Duration ask_for_due_timers(Task& task);
  std::optional<Lane> next_lane(const std::list<Running>& running, int64_t slots) REQUIRES(mutex_);
  void start_next(std::list<Running>& running, const Config& config);
  void wake_when_unlocked(const HostName& host, const std::stop_token& stop) const;

  AgentServices& services_;
  Wake wake_;
  Mutex mutex_;
  std::map<HostName, Lane> asked_ GUARDED_BY(mutex_);  // Those that wait or run.
  // A host that has moved up to the lane of requests may still be in that of timers.
  std::map<Lane, std::deque<HostName>> queues_ GUARDED_BY(mutex_);
  Waker waker_;
  std::jthread thread_;
};

}  // namespace rehome
