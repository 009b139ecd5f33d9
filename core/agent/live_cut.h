// The cut of a live move: the time from stopping the app on the source until the target may start it. Clients
// wait for all of it, so it has tighter deadlines than the rest of a move, and puts off all work that can
// wait. Each box's RoleRunner has a LiveCut for the instance, and calls it from its general loop.
//
// The roles (plugins/roles) do the work on the app and its data. LiveCut decides when each step is taken and
// written, what is waited for, and when the cut is given up. `stall`, `outage`, `cut` and `landing` are the
// settings under `moves.deadlines`.
//
//    Box     Method           Work                                            New state  Deadline
// 1  source  begin            Once all roles are ready, announces the cut     stopping   stall, but at
//                             and waits until the target watches.                        most 5 s
// 2  target  await_hand_over  Reports that it watches, and then waits on                 cut
//                             the record itself.
// 3  source  take_in_memory   The source role holds the row, fences, pauses   sealing*   stall, outage,
//                             the route, stops the app and proves the stop.              cut
// 4  source  take_in_memory   The sealer role sets the tombstone, sends the   sealed*    stall, outage,
//                             last round and writes the seal.                            cut
// 5  source  hand_over        Makes the target the holder, and holds its own  landing    outage; 500 ms
//                             reports back while the target works.                       for the wait
// 6  target  take_in_memory   The landing role applies the last round,        landed*    stall, landing,
//                             checks each item and puts the data in place.               cut
// 7  target  let_app_start    Writes the record. The landing role's next      probing    landing, cut
//                             pass starts the app and resumes the route.
//
// * This state shares one write of the record with the next, unless the move has to wait in it.
//
// There are three ways in which a cut ends early:
//
//   - It waits for something for `stall`. Work does not count, such as stopping the app or reading a large
//     database; waiting for a stray process, a store or the other box does. The move then goes back to
//     `preparing` if that is safe, and is aborted otherwise. See give_up_if_stalled().
//   - The control store does not answer the source for `outage`. See serve_without_store().
//   - A role fails, or `cut` or `landing` passes. TransitionDriver aborts, as in any state of a live move.
#pragma once

#include "core/agent/instance_supervisor.h"
#include "core/agent/role_caller.h"
#include "core/agent/transition_driver.h"
#include "core/host/store_deadline.h"

namespace rehome {

// Whether clients are waiting for this box to take a live move's next step. If so, the agent publishes no
// reports or events for the move, and evaluates its gates from this box's own findings.
bool is_in_pause(const Record& record, const BoxName& box);
// Whether the box is a live move's target, with nothing to do until the source hands over.
bool awaits_cut(const Record& record, const BoxName& box);

// Not thread-safe, except for the object that store_deadline() returns. Where a method has a `record`
// parameter, pass a copy of the cursor's record, because the method may change the cursor.
class LiveCut {
 public:
  // The arguments are the RoleRunner's own, and must outlive this object. LiveCut takes `host_lock` if it
  // needs the host's lock and the runner does not yet hold it.
  LiveCut(AgentServices& services, InstanceSupervisor& supervisor, RecordCursor& cursor, Reporter& reporter,
          RoleCaller& caller, TransitionDriver& driver, std::optional<FileLock>& host_lock);

  // The sequence.

  // Whether the record's next step belongs to a live cut, so that advance() must take it.
  static bool has_next_step(const Record& record);
  // Call this after a role's pass. Takes the step that the role proposes, or else the one whose gate is now
  // open. A proposal passes no gate, and the step may not be written yet on return. Returns false if there is
  // none. Requires has_next_step().
  Result<bool> advance(Task& task, Actor actor, const std::optional<Proposal>& proposal);
  // Step 2. Waits up to `longest` for the record to change, and returns whether it has. Requires
  // awaits_cut().
  Result<bool> await_hand_over(Task& task, const Record& record, Duration longest);
  // Whether the role's pass can be left out, because a step that is not yet written has just shown its
  // result.
  bool skips(Part part) const;

  // Deadlines.

  // The deadline that all store calls of this instance's turns share. It is `outage` while the source may
  // have the app stopped, and unset otherwise.
  StoreDeadline& store_deadline() { return store_deadline_; }
  // Call this at the start of each step of the loop. It sets the store deadline and the stall timer.
  void follow(const Task& task, const Record& record);
  // Returns the time until give_up_if_stalled() must be called again, or Task::no_deadline.
  Duration time_to_stall(const Task& task) const;
  // Returns the time until serve_without_store() must be called again, or Task::no_deadline.
  Duration time_to_outage() const;
  // Whether a store has been silent for `stall` in this box's pause. The loop must then go to its next step
  // at once, which ends the cut, instead of waiting for that store again.
  bool has_silent_store(const Task& task, const Record& record) const;

  // Giving up.

  // Postpones the cut or aborts the move if the cut has stalled, and returns whether it did.
  Result<bool> give_up_if_stalled(Task& task, const Record& record);
  // On the source, starts the app and routes requests to it once the record shows that the cut was postponed.
  // It does nothing at any other time.
  Status serve_after_postponement(Task& task, const Record& record);
  // Call this after each turn that failed. Once turns have failed for `outage`, a source that has not tried
  // to write its seal serves again, although the record still says that the app may not run.
  Status serve_without_store(Task& task);
  // Call this after each turn that succeeded.
  void end_outage();
  // When the app became healthy after serve_without_store() had started it, for the source's report.
  std::optional<Time> resumed_without_store() const { return resumed_without_store_; }
  // Call this when the record shows no stop, so that the time above is not reported for a later one.
  void forget_resumption() { resumed_without_store_.reset(); }

 private:
  // What the last call of follow() saw. The cut has made progress when any of it changes.
  struct Position {
    std::optional<MoveId> move;
    State state = State::none;
    int64_t cuts_given_up = 0;
    bool operator==(const Position&) const = default;
  };

  Result<std::optional<Transition>> pass_gate(Task& task, Actor actor);
  Status take(Task& task, const Transition& step);
  Status begin(Task& task, const Transition& step);
  Status take_in_memory(Task& task, const Transition& step);
  Status hand_over(Task& task, const Transition& step);
  Status let_app_start(Task& task, const Transition& step);

  bool awaits_landing(const Record& record) const;
  bool can_stall(const Record& record) const;
  bool has_stalled(Task& task, const Record& record);

  Status give_up(Task& task, const std::string& reason, bool is_safe_to_postpone);
  Status lock_host(const HostName& host);
  Status serve_again(Task& task, RoleRequest request);

  AgentServices& services_;
  const BoxName& box_;
  InstanceSupervisor& supervisor_;
  RecordCursor& cursor_;
  Reporter& reporter_;
  RoleCaller& caller_;
  TransitionDriver& driver_;
  std::optional<FileLock>& host_lock_;

  StoreDeadline store_deadline_;
  Position position_;
  std::optional<Stopwatch> stalled_for_;  // Runs while the cut makes no progress.
  Duration earlier_silence_ = 0ms;        // How long a store had been silent when `stalled_for_` began.
  std::string last_pulse_;                // The version of the target's progress object, as last read.
  // This agent saw the move go from `preparing` to `stopping`, and no further. So the sealer has had no part
  // in this cut, and no tombstone or seal can exist.
  bool has_only_stopped_ = false;

  MoveClock postponement_clock_;
  int64_t served_again_at_ = 0;  // The last revision at which the app served after a postponed cut.
  std::optional<Deadline> outage_;
  bool served_without_store_ = false;
  std::optional<Time> resumed_without_store_;
};

}  // namespace rehome
