// A tool that the build runs. It fills in the template of the man page or of the Bash completion from the
// commands' declarations.
#include "core/tools/cli/commands.h"
#include "sdk/cpp/types/box.h"

namespace rehome {
namespace {

std::string in_roff(const std::string& words) {
  return replace_all(replace_all(words, "\\", "\\e"), "-", "\\-");
}

std::string spelling_of(const Parameter& parameter) {
  std::string spelling(trim(parameter.name + " " + parameter.placeholder));
  if (!parameter.abbreviation.empty()) spelling = parameter.abbreviation + ", " + spelling;
  return parameter.is_list ? spelling + "..." : spelling;
}

std::string man_parameters(const CommandSpec& command) {
  std::string lines;
  for (const Parameter& each : command.parameters)
    lines += text(".TP\n.B {}\n{}\n", in_roff(spelling_of(each)), in_roff(each.help));
  return lines;
}

std::string man_commands(const CommandSpec& command) {
  std::string lines;
  if (command.action) {
    std::string synopsis = command.path;
    for (const Parameter& each : command.parameters) {
      if (each.is_required) synopsis += " " + spelling_of(each);
      if (!each.is_required && each.is_argument()) synopsis += text(" [{}]", spelling_of(each));
    }
    lines = text(".SS {}\n{}.\n{}.PP\nExample:\n.B {}\n", in_roff(synopsis), in_roff(command.help),
                 man_parameters(command), in_roff(command.example_line()));
  }
  for (const CommandSpec& each : command.subcommands) lines += man_commands(each);
  return lines;
}

// Lines of a Bash array. An option that takes a value ends in "=".
std::string completion_words(const CommandSpec& command) {
  std::vector<std::string> words;
  std::string subcommands;
  for (const Parameter& each : command.parameters) {
    if (!each.is_argument()) words.push_back(each.name + (each.placeholder.empty() ? "" : "="));
  }
  for (const CommandSpec& each : command.subcommands) {
    words.push_back(each.name());
    subcommands += completion_words(each);
  }
  return text("  ['{}']='{}'\n{}", command.path, join(words, " "), subcommands);
}

Status fill_in(const Path& from, const Path& to) {
  const CommandSpec all = all_commands();
  std::string filled = replace_all(TRY(read_file(from)), "@VERSION@", release_version());
  filled = replace_all(filled, "@OPTIONS@\n", man_parameters(all));
  filled = replace_all(filled, "@COMMANDS@\n", man_commands(all));
  filled = replace_all(filled, "  # @WORDS@\n", completion_words(all));
  constexpr mode_t readable_folder = 0755;
  constexpr mode_t readable_file = 0644;
  TRY(make_directories(to.parent_path(), readable_folder));
  return write_durably(to, filled, readable_file);
}

}  // namespace
}  // namespace rehome

int main(int count, char** arguments) {
  using namespace rehome;
  const Status filled =
      count == 3 ? fill_in(arguments[1], arguments[2]) : failure(Code::invalid, "give a template and a file");
  if (!filled) Cli::say(filled.error().str());
  return filled ? 0 : 1;
}
