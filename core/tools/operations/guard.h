// The start check, for a start that is not the agent's own.
#pragma once

#include "core/host/task.h"
#include "core/protocol/refusal.h"
#include "sdk/cpp/types/names.h"

namespace rehome {

// It changes nothing and takes no lock, since the agent may be waiting for the very start that asks.
Refusable<void> check_may_start(Task& task, const HostName& host);

}  // namespace rehome
