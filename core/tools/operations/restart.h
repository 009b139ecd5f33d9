// Asks an instance's holder to restart or upgrade it, to put it to sleep or to wake it. The command line and
// the console share this.
#pragma once

#include "core/host/task.h"
#include "core/protocol/refusal.h"
#include "sdk/cpp/hooks/upgrades.h"

namespace rehome {

struct RestartWish {
  std::string requested_by;
  std::string version;  // As in Restart, or `channels_build`. Empty for a plain restart.
  bool allow_older = false;
  std::optional<SleepOrder> order;  // As in Restart.
};

// Writes the request into the record, and returns that. The holder's agent does the rest, and puts the
// outcome into Record::restart. It refuses an instance that is stopped, moving or restarting already, or
// whose holder has no agent that could act. It refuses an order for an app that does not sleep on its holder,
// and joins one that is pending already.
Refusable<Record> request_restart(Task& task, const HostName& host, const RestartWish& wish);

// Returns the restart that `requested` has, with its outcome, or nothing while it is pending. It refuses if
// the holder has gone silent; the request then stays in the record.
Refusable<std::optional<Restart>> outcome_of_restart(Task& task, const Record& requested);

}  // namespace rehome
