// Takes the steps of a move that an agent takes without an operator: those that its roles propose, those
// whose gate has opened, and the abort of a live move that has failed or is overdue. RoleRunner uses it for
// every move, and LiveCut builds the steps of a cut from it. core/protocol decides which steps are legal.
#pragma once

#include "core/agent/reporter.h"
#include "core/protocol/deadlines.h"
#include "core/protocol/evidence.h"
#include "core/protocol/record_cursor.h"
#include "sdk/cpp/hooks/roles.h"

namespace rehome {

// Returns `moves.deadlines` from the task's config.
const Deadlines& deadlines_of(const Task& task);
// Whether the move is stuck on something that this box found.
bool is_stuck_on(const Record& record, const BoxName& box);

// Not thread-safe. All methods but write() and clean_up_last_move() require that the cursor's record has a
// move in flight. A step can lose a race with another writer of the record. That is not an error: the cursor
// then has the winner's record, so look at it again after each step.
class TransitionDriver {
 public:
  TransitionDriver(AgentServices& services, RecordCursor& cursor, Reporter& reporter)
      : services_(services), cursor_(cursor), reporter_(reporter) {}

  // Returns the time until the move's next deadline, or Task::no_deadline.
  Duration time_left(const Task& task);
  // Pages if the move is stuck. Aborts it if it is overdue, or if it is preparing and a stub forbids it.
  // Returns whether it aborted.
  Result<bool> enforce_limits(Task& task);
  // Call this after a role's pass. Takes the step that the role proposes, or else the one whose gate is now
  // open. Returns false if there is none.
  Result<bool> advance(Task& task, Actor actor, const std::optional<Proposal>& proposal);
  // Sends the move back, and logs and records `reason`.
  Status abort(Task& task, const std::string& reason);
  // Returns a clause to append to a reason, with what a box reports that it is waiting for. It is empty if no
  // box does. May read the store.
  std::string cause_of_waiting(Task& task);

  // Returns the transition for a proposal, or nothing if the proposal would change nothing. Fails with
  // Code::forbidden if a role may not propose that step.
  Result<std::optional<Transition>> check_proposal(Task& task, Actor actor, const Proposal& proposal);
  // Both return the step that `actor` takes unprompted in this state, if there is one and its gate is open.
  // The first reads the evidence from the store.
  Result<std::optional<Transition>> pass_gate(Task& task, Actor actor);
  std::optional<Transition> pass_gate(const Evidence& evidence, Actor actor) const;
  // Returns a transition by this box from the present state. It checks nothing.
  Transition make_transition(Task& task, Step step, Actor actor) const;

  // Writes the step to the record, together with any unwritten ones, and frees the move's slot if that closes
  // the move. It then flushes the reporter, which tells the other boxes.
  Status take(Task& task, const Transition& step);
  // The same without the flush.
  Status take_unannounced(Task& task, const Transition& step);
  // Writes the cursor's unwritten steps, if any, and gives their events to the reporter.
  Status write(Task& task);

  // Cleans up after the record's last move: frees its slot, deletes this box's reports, and logs this box's
  // events that the log lacks. Idempotent, and ignores errors.
  void clean_up_last_move(Task& task, const Record& record);

 private:
  AgentServices& services_;
  RecordCursor& cursor_;
  Reporter& reporter_;
  MoveClock clock_;
  MoveId cleaned_up_;
};

}  // namespace rehome
