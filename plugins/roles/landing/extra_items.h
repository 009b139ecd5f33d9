// The items that a deployment declares in YAML.
#pragma once

#include "sdk/cpp/hooks/roles.h"
#include "sdk/cpp/plugin/call.h"

namespace rehome::landing {

// Adds one for each that the seal or this box has. They come last, and wait for all the others.
void check_extra_items(Call& call, const ItemRequest& request, std::vector<Item>& items);

// Fails unless both boxes declare the item.
Status require_declared(const Call& call, const Instance& instance, const std::string& name,
                        bool is_on_source, const BoxName& source);

}  // namespace rehome::landing
