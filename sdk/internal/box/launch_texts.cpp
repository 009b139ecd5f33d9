#include "sdk/internal/box/launch_texts.h"

#include <climits>

#include "sdk/internal/box/disk.h"
#include "sdk/internal/box/patterns.h"

namespace rehome {
namespace {

constexpr std::string_view separators = "=:,; \t\n\"'?&|";
// A key or a certificate in a variable has thousands of parts, and no path.
constexpr size_t max_parts = 256;

}  // namespace

std::vector<LaunchText> launch_texts(const App& app, const Variables& variables) {
  std::vector<LaunchText> texts;
  for (const Variables* each : {&variables, &app.box_env}) {
    for (const auto& [name, value] : *each) {
      if (each == &app.box_env || !app.box_env.contains(name))
        texts.push_back({"the variable " + name, value});
    }
  }
  for (const std::string& argument : app.command) texts.push_back({"the command line", argument});
  return texts;
}

std::set<Path> possible_paths(std::string_view value) {
  std::set<Path> paths;
  const auto add = [&](std::string_view part) {
    while (part.starts_with("//")) part.remove_prefix(1);
    if (!part.empty() && part.size() < PATH_MAX) paths.insert(Path(part).lexically_normal());
  };
  for (size_t start = 0, parts = 0; start < value.size() && parts < max_parts; ++parts) {
    const std::string_view rest = value.substr(start);
    const std::string_view part = rest.substr(0, rest.find_first_of(separators));
    add(part);
    // A short option may have its value attached, and a path may have spaces or colons in it.
    if (part.size() > 2 && part.front() == '-' && part[2] == '/') add(part.substr(2));
    if (part.starts_with('/')) add(rest.substr(0, rest.find_first_of(";?\"'\n")));
    start += part.size() + 1;
  }
  return paths;
}

std::string first_mention_of(const std::vector<LaunchText>& texts, const Path& directory,
                             const std::vector<std::string>& allowed) {
  const Patterns expected(allowed);
  for (const LaunchText& each : texts) {
    for (const Path& path : possible_paths(each.value)) {
      if (!path.is_absolute() || expected.covers(path.relative_path().native())) continue;
      std::error_code unresolved;
      if (is_within(path, directory) ||
          is_within(std::filesystem::weakly_canonical(path, unresolved), directory))
        return each.origin;
    }
  }
  return "";
}

}  // namespace rehome
