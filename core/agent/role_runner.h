// The loop that does this box's part in one instance's moves, and in staging ahead of a move. The agent gives
// it a turn whenever the record or a report changes. Each step of a turn reads the record, calls the roles
// that the record assigns to this box, reports their findings, and takes the transition that follows.
//
// LiveCut has everything that is particular to the cut of a live move.
#pragma once

#include "core/agent/live_cut.h"

namespace rehome {

// Not thread-safe. It takes the host's lock for a turn, except while rounds are sent beside a serving app.
class RoleRunner {
 public:
  RoleRunner(AgentServices& services, const HostName& host, InstanceSupervisor& supervisor);

  // Takes steps for as long as they make progress. Errors are logged, and retried in a later turn. Returns
  // the time until the next turn is due, or Task::no_deadline if only a change in the store can need one.
  Duration turn(Task& task);
  // Whether a role reported a failure in the last turn. Only a change of the record, or time, makes that
  // worth a retry.
  bool has_failed() const { return failed_; }

 private:
  // What follows a step. If a box has several roles, the greatest of their results counts.
  enum class Next {
    rest,   // End the turn.
    read,   // Read the record, and take another step.
    go_on,  // Take another step with the record that the cursor has.
  };

  bool has_nothing_new(Task& task);
  Result<Next> step(Task& task, Next how);
  Status load_record(Task& task, bool read);
  void announce_close(const Record& record);
  void keep_wiring_note(Task& task, const MoveId& move);
  Status settle_old_journals(Task& task);
  Status end_earlier_stay(Task& task);
  Result<Next> call_roles(Task& task, const Record& record, const std::vector<AssignedRole>& roles);
  Result<Next> perform(Task& task, const Record& record, const AssignedRole& assigned);
  Result<RoleAnswer> answer_of(Task& task, const AssignedRole& assigned, RoleRequest& request);
  Status allow_for_stubs(Task& task, const Record& record, const AssignedRole& assigned,
                         const Report* previous);
  void report_on(Task& task, const RoleRequest& request, const RoleAnswer& answer, Report& report);
  Result<bool> advance(Task& task, const Report& report, const std::optional<Proposal>& proposal);
  Duration time_to_next_turn(const Task& task, bool was_cut_short, Duration spent);

  AgentServices& services_;
  const BoxName& box_;
  HostName host_;
  InstanceSupervisor& supervisor_;
  RecordCursor cursor_;
  Reporter reporter_;
  RoleCaller caller_;
  TransitionDriver driver_;
  std::optional<FileLock> lock_;  // The host's lock.
  LiveCut cut_;
  MoveId joined_;  // The last move that this box took part in, in case its wiring note could not be written.
  std::pair<MoveId, int64_t> noted_;  // The move and the count of reloads for which the wiring is noted.
  Status settled_;                    // The result of cleaning up after earlier moves.
  bool has_begun_turn_ = false;
  Backoff retries_{100ms, 5s};

  // For has_nothing_new(): the wiring and the other box's reports when the last turn began, the revision of
  // the record in its last step, and when the next is due anyway.
  std::optional<std::string> seen_;
  int64_t acted_on_ = 0;
  Deadline next_turn_;

  // What the last step found.
  bool active_ = false;   // The record assigns a role to this box.
  bool held_up_ = false;  // Something is waiting, and should be retried soon.
  bool failed_ = false;
  Duration come_back_ = Task::no_deadline;  // When a role wants to be called again.
};

}  // namespace rehome
