// The commands of the `rehome` program, declared as data. The parser, the help, the man page and the shell
// completion are all generated from these declarations.
//
// To add a command, write its Action in one of the *_commands.cpp files, and declare it in that file's add_
// function.
#pragma once

#include <functional>
#include <list>

#include "core/agent/placement.h"
#include "core/tools/cli/cli.h"
#include "sdk/cpp/hooks/registry.h"

namespace rehome {

// Runs a command. It prints its own result, and the caller prints a refusal.
using Action = std::function<Refusable<Exit>(Cli&, const CommandArgs&)>;

// A positional argument, an option with a value, or a flag.
struct Parameter {
  std::string name;         // Such as "HOST" or "--to". CommandArgs has its values under this name.
  std::string placeholder;  // Stands for an option's value in the help. Empty for an argument or a flag.
  std::string help;
  bool is_required = false;
  bool is_list = false;      // It takes several values.
  std::string abbreviation;  // Such as "-f", or empty.

  bool is_argument() const { return !name.starts_with("--"); }
};

// A command, or a group of commands.
struct CommandSpec {
  std::string path;  // Such as "rehome move run".
  std::string help;
  Action action;        // Empty for a group that only has subcommands.
  std::string example;  // The words that follow `path` in the help's example.
  std::vector<Parameter> parameters;
  std::list<CommandSpec> subcommands;  // A list, so that a CommandBuilder's pointer stays valid.

  std::string name() const { return path.substr(path.rfind(' ') + 1); }
  std::string example_line() const { return std::string(trim(path + " " + example)); }
};

// Adds subcommands and parameters to a CommandSpec, which must outlive it.
class CommandBuilder {
 public:
  explicit CommandBuilder(CommandSpec& command) : command_(&command) {}

  // group() and command() add a subcommand, and return the builder for that. The other methods return this
  // builder, so that calls can be chained.
  CommandBuilder group(const char* name, const char* help) const { return command(name, help, {}); }
  CommandBuilder command(const char* name, const char* help, Action action) const {
    command_->subcommands.push_back({command_->path + " " + name, help, std::move(action)});
    return CommandBuilder(command_->subcommands.back());
  }

  const CommandBuilder& example(std::string words) const {
    command_->example = std::move(words);
    return *this;
  }

  const CommandBuilder& argument(const char* name, const char* help) const {
    return with({name, "", help, true});
  }
  const CommandBuilder& optional_argument(const char* name, const char* help) const {
    return with({name, "", help});
  }
  // A required positional argument that takes one or more words.
  const CommandBuilder& arguments(const char* name, const char* help) const {
    return required_list(name, "", help);
  }
  const CommandBuilder& flag(const char* name, const char* help) const { return with({name, "", help}); }
  const CommandBuilder& option(const char* name, const char* placeholder, const char* help) const {
    return with({name, placeholder, help});
  }
  // Gives the flag or option that was added last a short name too.
  const CommandBuilder& abbreviated(const char* name) const {
    command_->parameters.back().abbreviation = name;
    return *this;
  }
  // An option that must be given.
  const CommandBuilder& required(const char* name, const char* placeholder, const char* help) const {
    return with({name, placeholder, help, true});
  }
  // These two options take several words, or can be given several times.
  const CommandBuilder& list(const char* name, const char* placeholder, const char* help) const {
    return with({name, placeholder, help, false, true});
  }
  const CommandBuilder& required_list(const char* name, const char* placeholder, const char* help) const {
    return with({name, placeholder, help, true, true});
  }
  const CommandBuilder& with(Parameter parameter) const {
    command_->parameters.push_back(std::move(parameter));
    return *this;
  }

 private:
  CommandSpec* command_;
};

// Returns the root command, `rehome`, with all of its subcommands.
CommandSpec all_commands();
// Parses the arguments, which exclude the program's name, runs the command and prints any error.
Exit run_command_line(const std::vector<std::string>& arguments);

// Each of these declares some top-level commands. `help_sections` in parser.cpp gives each its place in the
// help.
void add_migrate_command(const CommandBuilder& top);
void add_status_command(const CommandBuilder& top);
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
void add_sandbox_command(const CommandBuilder& top);
void add_page_commands(const CommandBuilder& top);
void add_build_commands(const CommandBuilder& top);
void add_copy_commands(const CommandBuilder& top);

// These declare the commands of access_commands.cpp, for add_instance_commands().
void add_logs_command(const CommandBuilder& top);
void add_exec_command(const CommandBuilder& instance);
// These declare the commands of restart_commands.cpp.
void add_restart_command(const CommandBuilder& instance);
void add_sleep_commands(const CommandBuilder& instance);
void add_upgrade_command(const CommandBuilder& top);
// Declares `reload`, for add_agent_command().
void add_reload_command(const CommandBuilder& top);
// These declare the commands of machine_commands.cpp in their groups.
void add_box_add_command(const CommandBuilder& box);
void add_store_commands(const CommandBuilder& store);
void add_release_command(const CommandBuilder& instance);
// Declares `list`, for add_instance_commands().
void add_instance_list_command(const CommandBuilder& instance);
// Returns the JSON fields that every `instance` command prints: the record's, and what this box has of it.
Refusable<Value> instance_fields(Task& task, const Record& record, const std::optional<Row>& row);
// For `instance adopt --unit`: declares the service's app, adopts it, and guards its units.
Refusable<Record> adopt_unit(Cli& cli, const CommandArgs& args, NewInstance wanted);
// Declares `new` in the group `plugin`, for add_plugin_commands().
void add_plugin_new_command(const CommandBuilder& plugin);

}  // namespace rehome
