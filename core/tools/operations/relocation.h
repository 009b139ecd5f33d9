// Recovers an instance from a dead box by landing its standby copy on another box. The relocate command calls
// these functions in the order given here. See docs/standby.md.
//
// A relocation is an offline move that begins in state `landing`. Its seal is made from the standby copy, and
// its source is declared lost from the start. It takes no slot of the move lock.
#pragma once

#include "core/host/task.h"
#include "core/protocol/start_gate.h"
#include "core/tools/operations/move_api.h"
#include "sdk/cpp/hooks/copies.h"

namespace rehome {

// A relocation that has passed the start gate, but has not begun.
struct Relocation {
  Record record;  // The record that the plan was made from.
  StandbySummary copy;
  Move move;  // The move to write, still without a seal.
};

// Finds the standby copy and runs the start gate. Writes nothing. Refuses if a move is in flight, if there is
// no copy, or with the gate's first blocker. `by` names the operator.
Refusable<Relocation> plan_relocation(Task& task, const HostName& host, const Destination& destination,
                                      const std::string& by);

// The two halves of plan_relocation(), for a caller that tries several targets. The second reads nothing.
Refusable<StandbySummary> find_copy_to_relocate(Task& task, const Record& record);
Refusable<Relocation> relocation_from(StartEvidence evidence, const StandbySummary& copy,
                                      const std::string& by);

// Returns the sentence that the operator must confirm: that the holder is off, and which writes are lost.
// Pure.
std::string describe_relocation_loss(const Relocation& relocation, Time now);

// A box's fleet entry at one moment, against which a later sign of life is noticed.
struct LastHeartbeat {
  BoxName box;
  std::string version;     // Empty if the box has no entry.
  std::optional<Time> at;  // Unset if it has none that is readable.
  Deadline listen_until;   // If the entry was fresh: one and a half heartbeats after it was read.
};

Result<LastHeartbeat> read_last_heartbeat(Task& task, const BoxName& box);

// Refuses with box_in_use if the box's agent has written its entry since `last`. Blocks until `listen_until`
// to see whether it does. It cannot tell whether an app still runs.
Refusable<void> check_box_is_dead(Task& task, const LastHeartbeat& last);

// Seals the standby copy, and writes the record that makes the target the holder. The caller then follows the
// move like any offline one. Refuses with move_in_flight if the instance has moved, or begun to, since the
// plan, or if it was or is evicted and its record has changed at all.
Refusable<Record> begin_relocation(Task& task, const Relocation& relocation);

// Call it once the move is done. In an ordinary move the sealer removes the seal, but a relocation has none.
// Errors are ignored, since `rehome prune` finds what is left.
void remove_relocation_seal(Task& task, const HostName& host, const MoveId& move);

}  // namespace rehome
