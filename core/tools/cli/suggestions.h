// "Did you mean" for a command line that was refused.
#pragma once

#include "core/tools/cli/menu.h"

namespace rehome {

// These two give "did you mean 'NAME'?", or an empty string if nothing is near.

// For a word that the command at `path`, such as "rehome move", does not take. `all` is `rehome` itself.
std::string suggest_word(const MenuEntry& all, const std::string& path, std::string_view word);
// For the box, region or app that `refusal` calls unknown. It may read the store. A refusal of an unknown
// host comes with its own guess, also through a console.
std::string suggest_name(Shell& shell, const std::string& command, const Words& words,
                         const Refusal& refusal);

}  // namespace rehome
