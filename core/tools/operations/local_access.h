// Finds an instance for `rehome logs` and `rehome instance exec`, which work only on its holder, and decides
// whether a command may begin in its directory. Both go on working while the store is out of reach.
#pragma once

#include "core/host/wiring.h"
#include "core/protocol/refusal.h"
#include "sdk/cpp/hooks/access.h"

namespace rehome {

// Refuses with wrong_box, naming the holder, if the instance is not this box's.
Refusable<Instance> find_held_instance(Task& task, const HostName& host);

// Makes this process one of the app's, and returns the program that it must now execute to run `command`.
// Refuses while a move, a restart or any other operation has the instance. `terminal` is as in ExecRequest.
// It first has a sleeping instance woken, in the name of `requested_by`.
Refusable<ExecProgram> prepare_exec(Task& task, const HostName& host, std::vector<std::string> command,
                                    std::string terminal, const std::string& requested_by);

}  // namespace rehome
