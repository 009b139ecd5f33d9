// The commands. Each file of them has one `add_` function.
#pragma once

#include "core/tools/cli/menu.h"

namespace rehome {

// `rehome` itself, with all that is below it.
MenuEntry all_commands();
Exit run_command_line(const std::vector<std::string>& arguments);

void add_setup_commands(const Menu& top);
void add_agent_command(const Menu& top);
void add_box_commands(const Menu& top);
void add_instance_commands(const Menu& top);
void add_move_commands(const Menu& top);
void add_timer_commands(const Menu& top);
void add_setting_commands(const Menu& top);
void add_console_commands(const Menu& top);
void add_plugin_commands(const Menu& top);
void add_page_commands(const Menu& top);
void add_build_commands(const Menu& top);
void add_relocate_command(const Menu& top);
void add_export_command(const Menu& top);
void add_prune_command(const Menu& top);
void add_drain_command(const Menu& box);
void add_replicate_command(const Menu& instance);
void add_outage_commands(const Menu& instance);
void add_hook_call(const Menu& hooks);
void add_plugin_new(const Menu& plugin);

}  // namespace rehome
