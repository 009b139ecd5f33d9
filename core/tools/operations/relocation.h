// Recovers an instance from a dead box by landing its standby copy on another box. The relocate command calls
// these functions in the order given here. See docs/standby.md.
//
// A relocation is an offline move that begins in state `landing`. Its seal is made from the standby copy, and
// its source is declared lost from the start. It takes no slot of the move lock.
#pragma once

#include "core/host/task.h"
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

// Returns the sentence that the operator must confirm: that the holder is off, and which writes are lost.
// Pure.
std::string describe_relocation_loss(const Relocation& relocation, Time now);

// Refuses with box_in_use if the holder's agent is alive. If the holder's fleet entry is fresh, this blocks
// for up to one and a half heartbeats to see whether it is rewritten. It cannot tell whether the app still
// runs.
Refusable<void> check_holder_is_dead(Task& task, const Record& record);

// Seals the standby copy, and writes the record that makes the target the holder. The caller then follows the
// move like any offline one. Refuses with move_in_flight if the instance has moved, or begun to, since the
// plan.
Refusable<void> begin_relocation(Task& task, const Relocation& relocation);

}  // namespace rehome
