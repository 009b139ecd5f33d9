// Creating a deployment's stores, and checking that this box belongs to the deployment in them.
#pragma once

#include "core/config/config.h"
#include "core/host/task.h"
#include "sdk/cpp/hooks/store.h"
#include "sdk/cpp/types/box.h"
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

struct StoreUse {
  const char* name;  // For messages, since a URL may hold credentials.
  std::string url;   // Empty: the control store.
  bool needs_conditions;
};

// The control store comes first.
std::vector<StoreUse> stores_of(const BoxInfo& box);

// Code::forbidden when the store lacks a condition that it needs. Any other is among the notes.
Result<StoreFindings> probe_store(Context& context, const StoreUse& store);

// For an agent, before it joins the fleet: probes each store, logs the notes, and checks this box's key.
// A data store that is out of reach is only logged, since the box can do much without it. Gives the
// control store's findings.
Result<StoreFindings> vet_stores(Task& task, const BoxInfo& box);

// For an agent that has no instances to look after. Fails if a store that it has never used does not exist,
// or if it has the wrong key or a taken name. A bucket that is out of reach passes.
Status vet_unused_stores(Task& task, const BoxInfo& box);

}  // namespace rehome
