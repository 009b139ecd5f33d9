// Finds the paths that an app is given in its variables and arguments. The checks before a move use it to
// notice a variable that names a directory which only the source has, and the runtime to notice data outside
// the instance's directory.
#pragma once

#include <set>

#include "sdk/cpp/types/app.h"

namespace rehome {

// One variable's value, or one argument.
struct LaunchText {
  // "the variable DB" or "the command line". Messages show this, and never the value, which may be a secret.
  std::string origin;
  std::string value;
};

// Returns `variables`, the app's `box_env` and its arguments. `box_env` overrides a variable of the same
// name. Placeholders are not filled in.
std::vector<LaunchText> launch_texts(const App& app, const Variables& variables);

// Returns the parts of `value` that could be paths, split at the separators of options, lists and URLs, as in
// "--db=/a/b.db" or "sqlite:////a/b.db?mode=rw". Most of them will not name an existing file.
std::set<Path> possible_paths(std::string_view value);

// Returns the origin of the first text that names `directory` or a path inside it, or an empty string if none
// does. Paths that the globs in `allowed` cover do not count.
std::string first_mention_of(const std::vector<LaunchText>& texts, const Path& directory,
                             const std::vector<std::string>& allowed);

}  // namespace rehome
