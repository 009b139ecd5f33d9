// The check behind `rehome guard`. A service manager such as systemd runs that command before it starts an
// app, so that it cannot start the app on a box that the instance has left. See docs/apps.md.
#pragma once

#include "core/host/task.h"
#include "core/protocol/refusal.h"
#include "sdk/cpp/types/names.h"

namespace rehome {

// Refuses with may_not_start unless the app may run on this box now. That needs a record that places the
// instance here and lets it run, a registry row, no fence, and the data that the record names. If the store
// is out of reach, the local start check decides in place of the record.
//
// It changes nothing and takes no lock, because the agent may hold the host's lock while it waits for this
// very start.
Refusable<void> check_may_start(Task& task, const HostName& host);

}  // namespace rehome
