// Reading what a box says of itself, and trusting the data store that it names.
#pragma once

#include "sdk/cpp/plugin/context.h"
#include "sdk/cpp/types/fleet.h"
#include "sdk/internal/crypto/key.h"

namespace rehome {

// Nothing for a box that never joined, or was forgotten.
Result<std::optional<FleetEntry>> read_fleet_entry(Context& context, const BoxName& box);

DataStore name_data_store(const Key& key, const std::string& url);
// The URL, unless its proof is wrong.
Result<std::string> trusted_url(const Key& key, const DataStore& store);

}  // namespace rehome
