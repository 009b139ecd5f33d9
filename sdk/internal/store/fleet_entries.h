// Reading what a box says of itself, and trusting the data store that it names.
#pragma once

#include "sdk/cpp/plugin/context.h"
#include "sdk/cpp/types/box.h"
#include "sdk/cpp/types/fleet.h"
#include "sdk/cpp/types/record.h"
#include "sdk/internal/crypto/key.h"

namespace rehome {

// Nothing for a box that never joined, or was forgotten.
Result<std::optional<FleetEntry>> read_fleet_entry(Context& context, const BoxName& box);

DataStore sign_data_store(const Key& key, const std::string& url);
// The URL, unless its proof is wrong.
Result<std::string> trusted_url(const Key& key, const DataStore& store);

// Writes, reads, lists and removes an object of its own. An empty `store` is the control store.
Status try_plain_calls(Context& context, const std::string& store);
// The same for the data store of box `owner`, before a move comes to depend on it.
Status check_reach(Context& context, const BoxInfo& box, const DataStore& store, const BoxName& owner);

}  // namespace rehome
