// What every command is made of. Each file of commands has one `add_` function.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "core/cli/shell.h"

namespace CLI {
class App;
}

namespace rehome {

using Action = std::function<Refusable<Exit>(Shell&, const Words&)>;

// A command, or a group of them, being declared. It keeps the parser's header out of the commands' files.
class Menu {
 public:
  struct Choice {
    Action action;
    Words words;
  };
  Menu(CLI::App& app, Choice& choice) : app_(&app), choice_(&choice) {}

  Menu group(const char* name, const char* help) const;
  Menu command(const char* name, const char* help, Action action) const;

  // What was given is in Words under the same name: "HOST", "--to".
  const Menu& argument(const char* name, const char* help) const;
  const Menu& optional_argument(const char* name, const char* help) const;
  const Menu& arguments(const char* name, const char* help) const;
  const Menu& option(const char* name, const char* placeholder, const char* help) const;
  const Menu& required(const char* name, const char* placeholder, const char* help) const;
  // One that takes several words, or is given several times.
  const Menu& required_list(const char* name, const char* placeholder, const char* help) const;
  const Menu& flag(const char* name, const char* help) const;

 private:
  CLI::App* app_;
  Choice* choice_;
};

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
void add_copy_commands(const Menu& top);
void add_drain_command(const Menu& box);
void add_replicate_command(const Menu& instance);

}  // namespace rehome
