// One pass over the landing's items, each through its hook.
#pragma once

#include "plugins/roles/landing/site.h"

namespace rehome::landing {

struct Checked {
  std::vector<Item> items;
  std::optional<Seal> seal;
};

RoleAnswer verdict(std::vector<Item> items, Phase passing, Phase busy);

Item check_row(Call& call, const RoleRequest& request);
// An item whose prerequisite is not ok waits for it.
Checked check_all_items(Call& call, const RoleRequest& request);

// The same against a forecast, while the source still serves.
std::vector<Item> check_ahead(Call& call, const RoleRequest& request, const Item& row, const Seal& forecast);

}  // namespace rehome::landing
