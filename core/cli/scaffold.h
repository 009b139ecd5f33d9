// `rehome plugin new`: a renamed copy of one of the SDK's examples.
#pragma once

#include "core/cli/commands.h"

namespace rehome {

void add_plugin_new(const Menu& plugin);

}  // namespace rehome
