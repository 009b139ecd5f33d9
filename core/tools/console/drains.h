// Runs the drains that operators start from the console, each on its own thread, and keeps their progress.
//
// The progress is only in this process. If the console ends, the moves in flight go on by themselves and the
// box stays cordoned, so a new drain, from here or from the command line, continues where this one stopped.
// For that reason the console drains only by live moves.
#pragma once

#include <thread>

#include "core/tools/operations/drain.h"
#include "sdk/cpp/base/mutex.h"

namespace rehome::console {

struct DrainRequest {
  std::vector<std::string> to;  // Names of boxes and regions.
  bool keep_going = false;      // As in DrainOptions.
  REHOME_FIELDS(to, keep_going)
};

struct DrainProgress {
  BoxName box;
  std::vector<std::string> to;
  std::string requested_by;
  bool running = true;
  std::string trouble;  // Why it cannot go on at the moment, or why it ended early.
  std::vector<DrainEntry> instances;
  REHOME_FIELDS(box, to, requested_by, running, trouble, instances)
};

// Thread-safe.
class Drains {
 public:
  Drains() = default;
  Drains(const Drains&) = delete;
  Drains& operator=(const Drains&) = delete;
  // Cancels every drain, and blocks until their threads have ended.
  ~Drains() { cancel_.request_stop(); }

  // Cordons the box and begins to drain it. Refuses if this console is draining it already. The task's wiring
  // must outlive this object.
  Refusable<DrainProgress> start(Task& task, const BoxName& box, const DrainRequest& request,
                                 const std::string& operator_name);
  // Has the box's drain start no more moves. Does nothing if none is running.
  void stop(const BoxName& box);
  // Returns the newest drain of each box, running or not.
  std::vector<DrainProgress> list() const;

 private:
  void run(Wiring& wiring, const DrainOptions& options, const std::string& operator_name,
           const std::stop_token& stop);
  Refusable<void> advance_to_end(Task& task, const DrainOptions& options, const std::string& operator_name,
                                 const std::stop_token& stop);

  std::stop_source cancel_;
  mutable Mutex mutex_;
  std::map<BoxName, DrainProgress> progress_ GUARDED_BY(mutex_);
  // Declared last, so that the threads end before the rest is destroyed.
  std::map<BoxName, std::jthread> threads_ GUARDED_BY(mutex_);
};

}  // namespace rehome::console
