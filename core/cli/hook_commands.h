// `hooks call`.
#pragma once

#include "core/cli/commands.h"

namespace rehome {

void add_hook_call(const Menu& hooks);

}  // namespace rehome
