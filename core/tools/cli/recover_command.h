// `rehome box recover`, and the part of it that `rehome relocate` uses for several hosts.
#pragma once

#include "core/tools/cli/commands.h"
#include "core/tools/operations/recovery.h"

namespace rehome {

void add_box_recover_command(const CommandBuilder& box);

// Lists what each instance would lose, asks once, relocates them and prints the report. `options` needs only
// its box or its hosts; the rest comes from `args`.
Refusable<Exit> recover_instances(Cli& cli, const CommandArgs& args, RecoveryOptions options);

// Like check_box_is_dead(), but first says so if it has to wait.
Refusable<void> await_silence(Task& task, const LastHeartbeat& last);

}  // namespace rehome
