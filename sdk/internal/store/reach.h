// Whether a box can use a store at all.
#pragma once

#include "sdk/cpp/plugin/context.h"
#include "sdk/cpp/types/box.h"
#include "sdk/cpp/types/record.h"

namespace rehome {

// Writes, reads, lists and removes an object of its own. An empty `store` is the control store.
Status try_plain_calls(Context& context, const std::string& store);
// The same for the data store of box `owner`, before a move comes to depend on it.
Status check_reach(Context& context, const BoxInfo& box, const DataStore& store, const BoxName& owner);

}  // namespace rehome
