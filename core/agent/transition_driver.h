// Takes the steps that are a box's own to take: those that its roles propose, those whose gate has opened,
// and the abort of a live move that has failed or is overdue.
#pragma once

#include "core/agent/reporter.h"
#include "core/protocol/deadlines.h"
#include "core/protocol/record_cursor.h"
#include "sdk/cpp/hooks/roles.h"

namespace rehome {

// Each method that gives a bool says whether the cursor's record has changed.
class TransitionDriver {
 public:
  TransitionDriver(AgentServices& services, RecordCursor& cursor, Reporter& reporter)
      : services_(services), cursor_(cursor), reporter_(reporter) {}

  // Until the nearest deadline of the move, which the cursor's record must have for these four.
  Duration time_left(const Task& task);
  // Aborts it past that, and pages if it is stuck.
  Result<bool> enforce_limits(Task& task);
  // Takes the move back to preparing if it may, and otherwise aborts it.
  Result<bool> end_stalled_cut(Task& task, bool may_prepare_again);
  // After a role's pass.
  Result<bool> steer(Task& task, const Report& report, const std::optional<Proposal>& proposal);

  // Writes the steps that were waiting to share a write with the next.
  Status write(Task& task);
  // What the closer of a live move does, and anybody may do again.
  void clean_up_last_move(Task& task, const Record& record);

 private:
  Result<std::optional<Transition>> through_gate(Task& task, Actor actor);
  Transition transition(Task& task, Step step, Actor actor) const;
  // Adds what a box says that it waits for.
  std::string with_cause(Task& task, const std::string& reason);
  Result<bool> give_up_cut(Task& task, const std::string& reason, bool may_prepare_again);
  Result<bool> abort(Task& task, const std::string& reason);
  Result<bool> take(Task& task, const Transition& step);

  AgentServices& services_;
  RecordCursor& cursor_;
  Reporter& reporter_;
  MoveClock clock_;
  MoveId cleaned_up_;
};

}  // namespace rehome
