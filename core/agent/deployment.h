// Creating a deployment's stores, and checking that this box belongs to the deployment in them.
#pragma once

#include "core/config/config.h"
#include "sdk/internal/box/disk.h"

namespace rehome {

// A store that this box has used and that is not there now has mostly been unmounted. A new one in its place
// would pass for a deployment with no instances.
enum class LostStores { refuse, replace };

// The only way in which a store comes to exist. Creates the control store and this box's data store if they
// are absent, ties the first to this box's key, and gives the names of those that it made.
Result<std::vector<std::string>> create_stores(Context& context, const Config& config, LostStores lost);

// Code::not_found for a control store that answers, and that nobody has created: an empty prefix of a bucket.
Status check_store_exists(Context& context, const BoxInfo& box);

// These two write nothing, and fail with Code::forbidden. The first includes `check_store_exists`.
Status check_key_fits_store(Context& context, const BoxInfo& box);
// The same, and that no other disk has this box's name.
Status check_membership(Context& context, const BoxInfo& box);

// Code::forbidden if another box in the fleet has another key. In a store from before keys were recorded,
// that passes `check_membership`, since nothing says which of them is right.
Status check_fleet_has_one_key(Context& context, const BoxInfo& box);

}  // namespace rehome
