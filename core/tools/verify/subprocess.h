// Running work that may crash, hang, print or fork, in a process of its own.
#pragma once

#include <functional>

#include "sdk/cpp/base/codec.h"

namespace rehome::verify {

struct SharedState;

// What the work has of its surroundings.
class WorkerContext {
 public:
  WorkerContext(SharedState& shared, Path scratch) : shared_(&shared), scratch_(std::move(scratch)) {}

  // Its working directory, which is empty at first and removed afterwards.
  const Path& scratch() const { return scratch_; }
  // Names the next step, as in "a call to page", and gives it `limit`. One thread at a time may call this.
  void begin_step(std::string_view step, Duration limit) const;

 private:
  SharedState* shared_;
  Path scratch_;
};

// What the work result. If it crashed, exited or outlasted a step's limit, the outcome is unknown, and the
// reason says which and in what step. Any other error means that it was not run.
// The caller must be its process's only thread. No descendant of the work outlives the call, or the caller.
Result<Value> run_in_subprocess(Duration first_limit, const std::function<Value(const WorkerContext&)>& work);

}  // namespace rehome::verify
