// The paths that an app is given in its variables and arguments.
#pragma once

#include <set>

#include "sdk/cpp/types/app.h"

namespace rehome {

struct LaunchText {
  std::string origin;  // "the variable DB" or "the command line". Never the value, which may be a secret.
  std::string value;
};

// The app's arguments and `box_env`, and `variables`. Placeholders are left as they are.
std::vector<LaunchText> launch_texts(const App& app, const Variables& variables);

// The parts of `value` that could be paths: the whole, and what stands between the separators of options,
// lists and URLs, as in "--db=/a/b.db" or "sqlite:////a/b.db?mode=rw". Most will name nothing.
std::set<Path> possible_paths(std::string_view value);

// The origin of the first text that names `directory` or something in it; empty if none does. `allowed` says
// which paths do not count.
std::string first_mention_of(const std::vector<LaunchText>& texts, const Path& directory,
                             const std::vector<std::string>& allowed);

}  // namespace rehome
