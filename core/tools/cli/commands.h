// The commands. Each file of them has one `add_` function.
#pragma once

#include <functional>
#include <list>

#include "core/tools/cli/cli.h"

namespace rehome {

using Action = std::function<Refusable<Exit>(Cli&, const CommandArgs&)>;

// What was given for it is in Words under its name: "HOST", "--to".
struct Parameter {
  std::string name;
  std::string placeholder;  // Of an option's value. An argument and a flag have none.
  std::string help;
  bool is_required = false;
  bool is_list = false;

  bool is_argument() const { return !name.starts_with("--"); }
};

struct CommandSpec {
  std::string path;  // "rehome move run"
  std::string help;
  Action action;        // A group has none.
  std::string example;  // The words after its path.
  std::vector<Parameter> parameters;
  std::list<CommandSpec> subcommands;

  std::string name() const { return path.substr(path.rfind(' ') + 1); }
  std::string example_line() const { return std::string(trim(path + " " + example)); }
};

// A command, or a group of them, being declared.
class CommandBuilder {
 public:
  explicit CommandBuilder(CommandSpec& command) : command_(&command) {}

  CommandBuilder group(const char* name, const char* help) const { return command(name, help, {}); }
  CommandBuilder command(const char* name, const char* help, Action action) const {
    command_->subcommands.push_back({command_->path + " " + name, help, std::move(action)});
    return CommandBuilder(command_->subcommands.back());
  }

  const CommandBuilder& example(std::string args) const {
    command_->example = std::move(args);
    return *this;
  }

  const CommandBuilder& argument(const char* name, const char* help) const {
    return with({name, "", help, true});
  }
  const CommandBuilder& optional_argument(const char* name, const char* help) const {
    return with({name, "", help});
  }
  const CommandBuilder& arguments(const char* name, const char* help) const {
    return required_list(name, "", help);
  }
  const CommandBuilder& flag(const char* name, const char* help) const { return with({name, "", help}); }
  const CommandBuilder& option(const char* name, const char* placeholder, const char* help) const {
    return with({name, placeholder, help});
  }
  const CommandBuilder& required(const char* name, const char* placeholder, const char* help) const {
    return with({name, placeholder, help, true});
  }
  // These two take several words, or are given several times.
  const CommandBuilder& list(const char* name, const char* placeholder, const char* help) const {
    return with({name, placeholder, help, false, true});
  }
  const CommandBuilder& required_list(const char* name, const char* placeholder, const char* help) const {
    return with({name, placeholder, help, true, true});
  }

 private:
  const CommandBuilder& with(Parameter parameter) const {
    command_->parameters.push_back(std::move(parameter));
    return *this;
  }

  CommandSpec* command_;
};

// `rehome` itself, with all that is below it.
CommandSpec all_commands();
Exit run_command_line(const std::vector<std::string>& arguments);

void add_setup_commands(const CommandBuilder& top);
void add_hook_commands(const CommandBuilder& top);
void add_agent_command(const CommandBuilder& top);
void add_box_commands(const CommandBuilder& top);
void add_instance_commands(const CommandBuilder& top);
void add_move_commands(const CommandBuilder& top);
void add_timer_commands(const CommandBuilder& top);
void add_setting_commands(const CommandBuilder& top);
void add_console_commands(const CommandBuilder& top);
void add_plugin_commands(const CommandBuilder& top);
void add_page_commands(const CommandBuilder& top);
void add_build_commands(const CommandBuilder& top);
void add_copy_commands(const CommandBuilder& top);

}  // namespace rehome
