#include "core/tools/cli/suggestions.h"

#include <algorithm>

#include "core/config/setting.h"
#include "core/protocol/evidence.h"

namespace rehome {
namespace {

using Names = std::vector<std::string>;

// Empty if `written` is one of the names, since it was then refused for another reason.
std::string guess_among(std::string_view written, const Names& names) {
  if (written.empty() || std::ranges::count(names, written) > 0) return "";
  return config::did_you_mean(written, {names.begin(), names.end()});
}

// The whole command for a word such as `run` that was given without its group.
std::string guess_group(const MenuEntry& command, std::string_view word) {
  Names paths;
  for (const MenuEntry& group : command.below) {
    for (const MenuEntry& each : group.below) {
      if (each.name() == word) paths.push_back(text("'{} {}'", group.name(), word));
    }
  }
  return paths.empty() ? "" : text("did you mean {}?", join(paths, " or "));
}

Refusable<Names> known_places(Shell& shell, bool with_regions) {
  Names places;
  for (const auto& [name, entry] : TRY(read_fleet(*TRY(shell.task()))).boxes) {
    places.push_back(name.str());
    if (with_regions) places.push_back(entry.region.str());
  }
  return places;
}

}  // namespace

std::string suggest_word(const MenuEntry& all, const std::string& path, std::string_view word) {
  // A command also takes the options of the groups above it.
  Names options{"--help"};
  const MenuEntry* command = &all;
  while (true) {
    for (const Parameter& parameter : command->parameters) {
      if (!parameter.is_argument()) options.push_back(parameter.name);
    }
    const auto inner = std::ranges::find_if(
        command->below, [&](const MenuEntry& each) { return (path + " ").starts_with(each.path + " "); });
    if (inner == command->below.end()) break;
    command = &*inner;
  }
  if (word.starts_with('-')) return guess_among(word, options);
  if (std::string guess = guess_group(*command, word); !guess.empty()) return guess;
  Names commands;
  for (const MenuEntry& each : command->below) commands.push_back(each.name());
  return guess_among(word, commands);
}

std::string suggest_name(Shell& shell, const std::string& command, const Words& words,
                         const Refusal& refusal) {
  if (words.has("--console")) return "";
  if (refusal.code == RefusalCode::no_target_box)
    return guess_among(words["--to"], known_places(shell, true).value_or(Names()));
  if (refusal.code == RefusalCode::not_found && command.starts_with("rehome box "))
    return guess_among(words["NAME"], known_places(shell, false).value_or(Names()));
  if (refusal.code != RefusalCode::app_unknown || !shell.task()) return "";
  Names apps;
  for (const auto& [name, app] : shell.config().apps) apps.push_back(name);
  return guess_among(words["--app"], apps);
}

}  // namespace rehome
