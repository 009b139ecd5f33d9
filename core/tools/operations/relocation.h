// Recovering an instance from a dead box: an offline move that begins at its landing, with the standby copy
// for its seal and its source declared lost. It takes no slot of the move lock.
#pragma once

#include "core/host/task.h"
#include "core/tools/operations/move_api.h"
#include "sdk/cpp/hooks/copies.h"

namespace rehome {

struct Relocation {
  Record record;  // As it was seen.
  StandbySummary copy;
  Move move;
};

// Writes nothing.
Refusable<Relocation> plan_relocation(Task& task, const HostName& host, const Destination& destination,
                                      const std::string& by);
// What the operator vouches for, and what is lost.
std::string describe_relocation_loss(const Relocation& relocation, Time now);

// If the holder was heard from of late, this listens for a heartbeat and a half, and refuses if it is alive.
Refusable<void> check_holder_is_dead(Task& task, const Record& record);

Refusable<void> begin_relocation(Task& task, const Relocation& relocation);

}  // namespace rehome
