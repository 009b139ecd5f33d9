// Plays this box's part in one instance's moves: calls its roles, and has their findings reported and acted
// on.
#pragma once

#include "core/agent/instance_supervisor.h"
#include "core/agent/live_cut.h"
#include "core/agent/role_caller.h"
#include "core/agent/transition_driver.h"

namespace rehome {

// For one thread at a time.
class RoleRunner {
 public:
  RoleRunner(AgentServices& services, const HostName& host, InstanceSupervisor& supervisor);

  // Gives the time until the next turn, if one is needed unprompted.
  Duration turn(Task& task);
  // Whether the last turn ended in a failure, which only the record or time can make worth repeating.
  bool has_failed() const { return failed_; }

 private:
  // What a turn does next: end; read the record and go round again; or go round with the cursor's record.
  enum class Next { rest, read, go_on };

  Result<Next> step(Task& task, Next how);
  Result<Next> watch_cut(Task& task, const Record& record);
  Status load_record(Task& task, bool read);
  void announce_close(const Record& record);
  void keep_wiring_note(Task& task, const MoveId& move);
  Status settle_old_journals(Task& task);
  Status end_earlier_stay(Task& task);
  Result<Next> perform(Task& task, const Record& record, const AssignedRole& assigned);
  Result<RoleAnswer> answer_of(Task& task, const AssignedRole& assigned, RoleRequest& request);
  Status allow_for_stubs(Task& task, const Record& record, const AssignedRole& assigned,
                         const Report* previous);
  void report_on(Task& task, const RoleRequest& request, const RoleAnswer& answer, Report& report);
  Status outlast_outage(Task& task);
  Status serve_after_cut(Task& task, const Record& record);
  Status serve_again(Task& task, RoleRequest request);
  Duration time_to_next_turn(const Task& task, bool was_cut_short, Duration spent);

  AgentServices& services_;
  const BoxName& box_;
  HostName host_;
  InstanceSupervisor& supervisor_;
  RecordCursor cursor_;
  Reporter reporter_;
  RoleCaller caller_;
  TransitionDriver driver_;
  CutWatch cut_;
  int64_t served_again_at_ = 0;  // A revision that had the app serving again after a cut was given up.
  MoveId joined_;                // Stands in for a wiring note that the disk did not take.
  std::pair<MoveId, int64_t> noted_;
  std::optional<FileLock> lock_;
  std::optional<Deadline> outage_;
  Status unsettled_;
  bool served_without_store_ = false;
  std::optional<Time> resumed_without_store_;  // In this cut.
  bool has_begun_turn_ = false;
  bool active_ = false;
  bool held_up_ = false;
  bool failed_ = false;
  Duration come_back_ = Task::no_deadline;
  Backoff retries_{100ms, 5s};
};

}  // namespace rehome
