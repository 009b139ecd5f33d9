// Runs code that may crash, hang, print or fork in a process of its own. `rehome plugin verify` and `rehome
// plugin list` run all of a plugin's code this way, and `rehome sandbox` its boxes.
#pragma once

#include <functional>

#include "sdk/cpp/base/codec.h"

namespace rehome::verify {

struct SharedState;

// What run_in_subprocess gives to the work: a scratch directory, and a time limit for each step.
class WorkerContext {
 public:
  WorkerContext(SharedState& shared, Path scratch) : shared_(&shared), scratch_(std::move(scratch)) {}

  // Returns the working directory, which is empty at first and is removed afterwards.
  const Path& scratch() const { return scratch_; }
  // Names the next step, as in "a call to page", and gives it `limit`. The process is killed if it has not
  // begun another step or finished by then. One thread at a time may call this.
  void begin_step(std::string_view step, Duration limit) const;
  // Has the supervisor adopt and reap this process's orphaned descendants, as init would. Otherwise they
  // become its own children.
  void leave_orphans_to_supervisor() const;

  // These two are for work that has an ParentCallbacks. Report only once.
  void report(const Value& value) const;
  bool is_asked_to_end() const;

 private:
  SharedState* shared_;
  Path scratch_;
};

// What the calling process does while the work runs.
struct ParentCallbacks {
  const char* name = "verify";                  // Goes into the name of the scratch directory.
  std::function<void(const Value&)> on_report;  // Gets what the work passes to WorkerContext::report.
  // If set, it is called again and again, and must block for a moment. True asks the work to end.
  std::function<bool()> wants_end;
};

// Forks, runs `work`, and returns its value. `first_limit` applies until the first begin_step. If the work
// crashes, exits or exceeds a limit, the error has Outcome::unknown, and its reason says what happened in
// which step. Any other error means that the work was not run.
//
// The calling process must have only one thread. No descendant of the work outlives this call, or the caller.
Result<Value> run_in_subprocess(Duration first_limit, const std::function<Value(const WorkerContext&)>& work,
                                const ParentCallbacks& callbacks = {});

}  // namespace rehome::verify
