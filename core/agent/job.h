// Job is how the agent's main loop runs a worker.
#pragma once

#include <atomic>
#include <thread>

#include "core/agent/current_wiring.h"
#include "core/agent/waker.h"

namespace rehome {

// The schedule of one worker: when its next turn is due, and the thread that runs the turn. Only the main
// loop calls its methods.
class Job {
 public:
  // Makes a turn due now. If one is running, another follows it.
  void prompt() { prompted_ = true; }
  void cancel() { thread_.request_stop(); }
  bool is_running() const { return thread_.joinable(); }
  Duration time_to_turn() const { return prompted_ ? 0ms : due_.left(); }
  bool awaits_prompt() const { return !is_running() && time_to_turn() > Task::no_deadline / 2; }

  // Runs `turn` on a new thread, and wakes `waker` when it ends. `turn` returns the time until the next is
  // due.
  void start(const CurrentWiring& current_wiring, Waker& waker, std::function<Duration(Task&)> turn) {
    prompted_ = done_ = false;
    thread_ =
        std::jthread([this, &current_wiring, &waker, take = std::move(turn)](const std::stop_token& stop) {
          wait_ = take(ScopedTask(current_wiring, stop).task());
          done_ = true;
          waker.wake();
        });
  }

  // Joins the thread of a turn that has ended, and returns whether there was one.
  bool collect() {
    if (!is_running() || !done_) return false;
    thread_.join();
    due_ = Deadline(wait_);
    return true;
  }

 private:
  bool prompted_ = false;
  Deadline due_{Task::no_deadline};
  Duration wait_ = 0ms;
  std::atomic<bool> done_ = false;
  std::jthread thread_;
};

}  // namespace rehome
