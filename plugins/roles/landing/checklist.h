// One pass over the landing's items, each through its hook.
#pragma once

#include "plugins/roles/landing/items.h"
#include "sdk/cpp/hooks/roles.h"
#include "sdk/cpp/plugin/call.h"

namespace rehome::landing {

struct Checked {
  std::vector<Item> items;
  std::optional<Seal> seal;
};

RoleAnswer answer_from(std::vector<Item> items, Phase passing, Phase busy);

Item check_row(Call& call, const RoleRequest& request);
// An item whose prerequisite is not ok waits for it.
Checked check_all_items(Call& call, const RoleRequest& request);

// The same against a forecast, while the source still serves.
std::vector<Item> check_ahead(Call& call, const RoleRequest& request, const Item& row, const Seal& forecast);

// Adds one for each that the seal or this box has. They come last, and wait for all the others.
void check_extra_items(Call& call, const ItemRequest& request, std::vector<Item>& items);

// Fails unless both boxes declare the item.
Status require_declared(const Call& call, const Instance& instance, const std::string& name,
                        bool is_on_source, const BoxName& source);

}  // namespace rehome::landing
