// Parses the command line with CLI11, runs the chosen command, and adds "did you mean" suggestions to errors.
// No other file uses CLI11.
#include <CLI/CLI.hpp>

#include <algorithm>

#include "core/config/setting.h"
#include "core/protocol/evidence.h"
#include "core/tools/cli/commands.h"

namespace rehome {
namespace {

using NameList = std::vector<std::string>;

// Returns "did you mean 'NAME'?", or an empty string if no name is close. It is also empty if `written` is
// one of the names, since that was then refused for another reason.
std::string guess_among(std::string_view written, const NameList& names) {
  if (written.empty() || std::ranges::count(names, written) > 0) return "";
  return config::did_you_mean(written, {names.begin(), names.end()});
}

// Suggests the whole command for a word such as `run` that was given without its group.
std::string guess_group(const CommandSpec& command, std::string_view word) {
  NameList paths;
  for (const CommandSpec& group : command.subcommands) {
    for (const CommandSpec& each : group.subcommands) {
      if (each.name() == word) paths.push_back(text("'{} {}'", group.name(), word));
    }
  }
  return paths.empty() ? "" : text("did you mean {}?", join(paths, " or "));
}

Refusable<NameList> known_places(Cli& cli, bool with_regions) {
  NameList places;
  for (const auto& [name, entry] : TRY(read_fleet(*TRY(cli.task()))).boxes) {
    places.push_back(name.str());
    if (with_regions) places.push_back(entry.region.str());
  }
  return places;
}

// Returns a suggestion for a word that the command at `path`, such as "rehome move", does not take. `all` is
// the root command.
std::string suggest_word(const CommandSpec& all, const std::string& path, std::string_view word) {
  // A command also takes the options of the groups above it.
  NameList options{"--help"};
  const CommandSpec* command = &all;
  while (true) {
    for (const Parameter& parameter : command->parameters) {
      if (!parameter.is_argument()) options.push_back(parameter.name);
    }
    const auto inner = std::ranges::find_if(command->subcommands, [&](const CommandSpec& each) {
      return (path + " ").starts_with(each.path + " ");
    });
    if (inner == command->subcommands.end()) break;
    command = &*inner;
  }
  if (word.starts_with('-')) return guess_among(word, options);
  // `rehome status` takes no host, but `rehome move status` does.
  if (path == "rehome status") return guess_group(all, command->name());
  if (std::string guess = guess_group(*command, word); !guess.empty()) return guess;
  NameList commands;
  for (const CommandSpec& each : command->subcommands) commands.push_back(each.name());
  return guess_among(word, commands);
}

// Returns a suggestion for the box, region or app that `refusal` calls unknown. It may read the store. The
// refusal of an unknown host already has its own suggestion, also when it comes from a console.
std::string suggest_name(Cli& cli, const std::string& command, const CommandArgs& args,
                         const Refusal& refusal) {
  if (args.has("--console")) return "";
  if (refusal.code == RefusalCode::no_target_box)
    return guess_among(args["--to"], known_places(cli, true).value_or(NameList()));
  if (refusal.code == RefusalCode::not_found && command.starts_with("rehome box "))
    return guess_among(args["NAME"], known_places(cli, false).value_or(NameList()));
  if (refusal.code != RefusalCode::app_unknown || !cli.task()) return "";
  NameList apps;
  for (const auto& [name, app] : cli.config().apps) apps.push_back(name);
  return guess_among(args["--app"], apps);
}

// A heading in `rehome --help`, and the top-level commands under it.
struct HelpSection {
  std::string_view title;
  std::string_view commands;
};

constexpr std::array help_sections{
    HelpSection{"Running apps", "status logs instance upgrade build setting timer"},
    HelpSection{"Moving apps", "migrate move box"},
    HelpSection{"Copies of an app's data", "relocate export prune"},
    HelpSection{"Setting up a box", "init keygen store check agent reload guard"},
    HelpSection{"The console and paging", "console token page"},
    HelpSection{"Plugins and hooks", "plugin hooks sandbox"},
    HelpSection{"Other commands", ""}};

// Returns the index of a top-level command's section, and its position there.
std::pair<size_t, size_t> place_in_help(const CommandSpec& command) {
  for (size_t section = 0; section < help_sections.size(); ++section) {
    const size_t at = text(" {} ", help_sections[section].commands).find(text(" {} ", command.name()));
    if (at != std::string::npos) return {section, at};
  }
  return {help_sections.size() - 1, 0};
}

struct ParsedCommand {
  Action action;
  CommandArgs args;
};

// CLI11 gives a meaning to words such as `[a,b]` and `++`, even after `--`. So each word after `--` is parsed
// with this before it, which no argument can contain.
constexpr char verbatim_mark = '\0';

// Returns the arguments as CLI11 takes them, which is last first.
std::vector<std::string> words_to_parse(std::vector<std::string> arguments) {
  bool is_verbatim = false;
  for (std::string& word : arguments) {
    if (is_verbatim) word.insert(word.begin(), verbatim_mark);
    is_verbatim = is_verbatim || word == "--";
  }
  return {arguments.rbegin(), arguments.rend()};
}

std::string unmarked(const std::string& word) { return word.substr(word.starts_with(verbatim_mark) ? 1 : 0); }

void declare(CLI::App& app, const Parameter& parameter, CommandArgs& args) {
  const auto add = [&args, key = parameter.name](const std::string& word) { args.add(key, unmarked(word)); };
  const std::string name =
      parameter.abbreviation.empty() ? parameter.name : parameter.abbreviation + "," + parameter.name;
  if (!parameter.is_argument() && parameter.placeholder.empty()) {
    app.add_flag_callback(name, std::bind_front(add, ""), parameter.help);
    return;
  }
  const auto add_all = [add](const std::vector<std::string>& all) { std::ranges::for_each(all, add); };
  CLI::Option* option = parameter.is_list
                            ? app.add_option_function<std::vector<std::string>>(name, add_all, parameter.help)
                            : app.add_option_function<std::string>(name, add, parameter.help);
  option->type_name(parameter.placeholder)->required(parameter.is_required);
}

std::string footer_of(const CommandSpec& command) {
  std::vector<std::string> lines;
  if (command.action) lines.push_back(command.example_line());
  for (const CommandSpec& each : command.subcommands) lines.push_back(each.example_line());
  return text("Example{}:\n  {}\n\n`rehome --help` has the options that every command takes.",
              lines.size() > 1 ? "s" : "", join(lines, "\n  "));
}

void declare(CLI::App& app, const CommandSpec& command, ParsedCommand& parsed) {
  // A list of arguments takes all the words, so the command itself finds those of any argument after it.
  bool is_after_list = false;
  for (Parameter parameter : command.parameters) {
    if (parameter.is_argument() && is_after_list) parameter.is_required = parameter.is_list = false;
    if (parameter.is_argument() && parameter.is_list) is_after_list = true;
    declare(app, parameter, parsed.args);
  }
  if (!command.action) app.require_subcommand(1);
  // The innermost command's callback runs first.
  app.callback([&parsed, &command] {
    if (!parsed.action) parsed.action = command.action;
  });
  for (const CommandSpec& each : command.subcommands)
    declare(*app.add_subcommand(each.name(), each.help)->footer(footer_of(each)), each, parsed);
}

// Returns the command as far as it was understood, such as "rehome move run".
std::string command_given(const CLI::App& app) {
  std::string path = "rehome";
  for (const CLI::App* at = &app; !at->get_subcommands().empty(); path += " " + at->get_name()) {
    at = at->get_subcommands().front();
  }
  return path;
}

std::string with_suggestion(const std::string& sentence, const std::string& guess) {
  if (guess.empty()) return sentence;
  // Insert the suggestion after the part that has the name, and before the advice that follows the ';'.
  const size_t end = std::min(sentence.find(';'), sentence.size());
  return text("{} ({}){}", sentence.substr(0, end), guess, sentence.substr(end));
}

std::string describe_unknown(const CommandSpec& all, const std::string& path, std::string_view word) {
  return with_suggestion(text("'{}' is not expected here", word), suggest_word(all, path, word));
}

}  // namespace

CommandSpec all_commands() {
  CommandSpec all{"rehome", "rehome moves a running, SQLite-backed app from one Linux box to another."};
  const CommandBuilder top(all);
  top.option("--config", "FILE", "This box's config; else $REHOME_CONFIG, else /etc/rehome/rehome.yaml")
      .flag("--json", "Print one JSON document on standard output")
      .option("--console", "URL", "Give move commands through this console, with the token in $REHOME_TOKEN")
      .option("--ca-file", "FILE", "The authority that vouches for the console's certificate");
  for (const auto add :
       {add_status_command, add_migrate_command, add_setup_commands, add_hook_commands, add_agent_command,
        add_box_commands, add_instance_commands, add_move_commands, add_copy_commands, add_timer_commands,
        add_setting_commands, add_console_commands, add_plugin_commands, add_sandbox_command,
        add_page_commands, add_upgrade_command, add_build_commands}) {
    add(top);
  }
  all.subcommands.sort(
      [](const CommandSpec& a, const CommandSpec& b) { return place_in_help(a) < place_in_help(b); });
  return all;
}

Exit run_command_line(const std::vector<std::string>& arguments) {
  const CommandSpec all = all_commands();
  CLI::App app(all.help, all.path);
  app.fallthrough()->set_version_flag("--version", text("rehome {}", release_version()));
  app.footer(
      "Example:\n  rehome move run shop.example.com --to uk-1\n\n"
      "Exit status: 0 done; 1 error; 2 bad usage or config; 3 refused; 4 a move, restart or upgrade went "
      "back, failed "
      "or is stuck; 5 `status` found an error.");
  ParsedCommand parsed;
  declare(app, all, parsed);
  for (const CommandSpec& each : all.subcommands)
    app.get_subcommand(each.name())->group(std::string(help_sections[place_in_help(each).first].title));

  Cli cli(parsed.args);
  try {
    app.parse(words_to_parse(arguments));
  } catch (const CLI::ParseError& stopped) {
    if (stopped.get_exit_code() == 0) return static_cast<Exit>(app.exit(stopped));
    if (std::find(arguments.begin(), arguments.end(), "--json") != arguments.end())
      parsed.args.add("--json", "");
    const std::string path = command_given(app);
    const std::vector<std::string> unknown = app.remaining(true);
    const std::string what =
        unknown.empty() ? stopped.what() : describe_unknown(all, path, split(unmarked(unknown[0]), '=')[0]);
    return cli.report_refusal(refusal(RefusalCode::invalid_request, "{}; see `{} --help`", what, path));
  }
  if (parsed.args.has("--console") && !app.got_subcommand("move"))
    return cli.report_refusal(refusal(RefusalCode::invalid_request, "only the move commands take --console"));
  if (parsed.args.has("--ca-file") && !parsed.args.has("--console"))
    return cli.report_refusal(refusal(RefusalCode::invalid_request, "--ca-file goes with --console"));
  const Refusable<Exit> result = parsed.action(cli, parsed.args);
  if (result) return *result;
  Refusal refused = result.error();
  refused.error = with_suggestion(refused.error, suggest_name(cli, command_given(app), parsed.args, refused));
  return cli.report_refusal(refused);
}

}  // namespace rehome
