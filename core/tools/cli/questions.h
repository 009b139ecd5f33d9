// Shows a plan, and asks the operator on the terminal.
#pragma once

#include "core/tools/cli/cli.h"
#include "core/tools/machines/service_setup.h"

namespace rehome {

// Asks a question that takes yes or no, unless --yes was given. Refuses on any answer but yes, and if there
// is no terminal.
Refusable<void> confirm(const CommandArgs& args, const std::string& question);

// Shows the plan, and asks whether to go on unless --yes was given or nothing changes. Returns the exit
// status if the command ends here, as it does with a blocker or --dry-run.
Refusable<std::optional<Exit>> agree_to(const Cli& cli, const CommandArgs& args, const std::string& heading,
                                        const Changes& changes);

// Reads --app, --dir and --port. What they leave open is asked on the terminal, if there is one.
Refusable<ServiceChoices> service_choices(const CommandArgs& args, const std::string& unit);

Refusable<SshLogin> login_in(const CommandArgs& args, const char* name);

}  // namespace rehome
