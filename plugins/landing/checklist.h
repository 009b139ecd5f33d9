// One pass over the landing's items, each through its hook.
#pragma once

#include "plugins/landing/site.h"

namespace rehome::landing {

struct Checked {
  std::vector<Item> items;
  std::optional<Seal> seal;
};

Item check_row(Call& call, const RoleRequest& request);
// An item whose prerequisite is not ok waits for it.
Checked check_all_items(Call& call, const RoleRequest& request);

}  // namespace rehome::landing
