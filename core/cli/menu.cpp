// The command line's parser, and the only file that includes it.
#include <CLI/CLI.hpp>

#include "core/cli/commands.h"

namespace rehome {
namespace {

CLI::Option* add_word(CLI::App& app, Words& words, const char* name, const char* help) {
  return app.add_option_function<std::string>(
      name, [&words, name](const std::string& word) { words.add(name, word); }, help);
}

}  // namespace

Menu Menu::group(const char* name, const char* help) const {
  return {*app_->add_subcommand(name, help)->require_subcommand(1), *choice_};
}

Menu Menu::command(const char* name, const char* help, Action action) const {
  CLI::App* command = app_->add_subcommand(name, help);
  // The innermost command's callback runs first.
  command->callback([choice = choice_, chosen = std::move(action)] {
    if (!choice->action) choice->action = chosen;
  });
  return {*command, *choice_};
}

const Menu& Menu::argument(const char* name, const char* help) const {
  add_word(*app_, choice_->words, name, help)->type_name("")->required();
  return *this;
}

const Menu& Menu::optional_argument(const char* name, const char* help) const {
  add_word(*app_, choice_->words, name, help)->type_name("");
  return *this;
}

const Menu& Menu::arguments(const char* name, const char* help) const {
  return required_list(name, "", help);
}

const Menu& Menu::required_list(const char* name, const char* placeholder, const char* help) const {
  const auto add_all = [&words = choice_->words, name](const std::vector<std::string>& all) {
    for (const std::string& word : all) words.add(name, word);
  };
  app_->add_option_function<std::vector<std::string>>(name, add_all, help)
      ->type_name(placeholder)
      ->required();
  return *this;
}

const Menu& Menu::option(const char* name, const char* placeholder, const char* help) const {
  add_word(*app_, choice_->words, name, help)->type_name(placeholder);
  return *this;
}

const Menu& Menu::required(const char* name, const char* placeholder, const char* help) const {
  add_word(*app_, choice_->words, name, help)->type_name(placeholder)->required();
  return *this;
}

const Menu& Menu::flag(const char* name, const char* help) const {
  app_->add_flag_callback(
      name, [&words = choice_->words, name] { words.add(name, ""); }, help);
  return *this;
}

Exit run_command_line(const std::vector<std::string>& arguments) {
  CLI::App app("rehome moves a running, SQLite-backed app from one Linux box to another.", "rehome");
  app.fallthrough()->require_subcommand(1);
  app.set_version_flag("--version", text("rehome {}", release_version()));
  app.footer(
      "Exit status: 0 done; 1 error; 2 bad usage or config; 3 refused; 4 the move went back, failed an item "
      "or is stuck.");
  Menu::Choice choice;
  const Menu top(app, choice);
  top.option("--config", "FILE", "This box's config; else $REHOME_CONFIG, else /etc/rehome/rehome.yaml")
      .flag("--json", "Print one JSON document on standard output")
      .option("--console", "URL", "Give move commands through this console, with the token in $REHOME_TOKEN")
      .option("--ca-file", "FILE", "The authority that vouches for the console's certificate");
  for (const auto add : {add_setup_commands, add_agent_command, add_box_commands, add_instance_commands,
                         add_move_commands, add_copy_commands, add_timer_commands, add_setting_commands,
                         add_console_commands, add_plugin_commands, add_page_commands, add_build_commands}) {
    add(top);
  }

  Shell shell(choice.words);
  try {
    app.parse(std::vector<std::string>(arguments.rbegin(), arguments.rend()));
  } catch (const CLI::ParseError& stopped) {
    if (stopped.get_exit_code() == 0) return static_cast<Exit>(app.exit(stopped));
    if (std::find(arguments.begin(), arguments.end(), "--json") != arguments.end())
      choice.words.add("--json", "");
    std::string path = "rehome";
    for (const CLI::App* at = &app; !at->get_subcommands().empty(); path += " " + at->get_name()) {
      at = at->get_subcommands().front();
    }
    const std::vector<std::string> unknown = app.remaining(true);
    const std::string what =
        unknown.empty() ? stopped.what() : text("'{}' is not expected here", split(unknown[0], '=')[0]);
    return shell.complain(refusal(RefusalCode::invalid_request, "{}; see `{} --help`", what, path));
  }
  const Refusable<Exit> result = choice.action(shell, choice.words);
  return result ? *result : shell.complain(result.error());
}

}  // namespace rehome
