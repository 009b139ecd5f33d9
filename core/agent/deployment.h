// Creates a deployment's stores, and checks that this box can use them: that they exist, that their
// conditional writes work, and that this box has the deployment's key and a name of its own. `rehome store
// create`, `rehome check` and the instance commands use it, and so does the agent before it joins the fleet.
#pragma once

#include "core/config/config.h"
#include "core/host/task.h"
#include "sdk/cpp/hooks/store.h"
#include "sdk/cpp/types/box.h"
#include "sdk/internal/box/disk.h"

namespace rehome {

// What to do about a store that this box has used and that is now missing. Usually it has only been
// unmounted, and a new one in its place would look like a deployment with no instances.
enum class LostStores { refuse, replace };

// Creates the control store and this box's data store if they are absent, and records the fingerprint of this
// box's key in the control store. Nothing else creates a store. Returns the names of those that it created.
// Idempotent. Fails with Code::forbidden if the key is not the deployment's, or a lost store is refused.
Result<std::vector<std::string>> create_stores(Context& context, const Config& config, LostStores lost);

// The next four functions write nothing.

// Returns Code::not_found if the control store answers but was never created, as an empty prefix of a bucket.
Status check_store_exists(Context& context, const BoxInfo& box);
// The same, and Code::forbidden if this box's key is not the deployment's. An unreadable key passes.
Status check_key_fits_store(Context& context, const BoxInfo& box);
// The same, and Code::forbidden if another disk has this box's name.
Status check_membership(Context& context, const BoxInfo& box);
// Returns Code::forbidden if another box in the fleet has a different key. In a store that records no key,
// such a fleet can pass check_membership(), because nothing says which key is right.
Status check_fleet_has_one_key(Context& context, const BoxInfo& box);

// One of the stores that this box uses.
struct StoreUse {
  const char* name;       // For messages, since a URL may hold credentials.
  std::string url;        // Empty for the control store.
  bool needs_conditions;  // Safety depends on its conditional writes.
};

// Returns the control store, followed by this box's data store if it has one.
std::vector<StoreUse> stores_of(const BoxInfo& box);

// Tests the store's conditional writes. If one is broken, this fails with Code::forbidden for a store that
// needs them, and adds a note for any other. A store that needs them is not taken at the word of its
// `store.probe`, but is also tested through `store.put`.
Result<StoreFindings> probe_store(Context& context, const StoreUse& store);

// For an agent, before it joins the fleet. Probes each store, logs the notes, checks this box's key, and
// records in data_dir that the stores are in use. A data store that is out of reach is only logged, since the
// box can do much without it. Returns the control store's findings.
Result<StoreFindings> vet_stores(Task& task, const BoxInfo& box);

// For an agent that has no instances to supervise, and so can refuse to start. It checks the stores that this
// box has never used, and fails if one does not exist, or if the box has the wrong key or a name that is
// taken. A bucket that is out of reach passes.
Status vet_unused_stores(Task& task, const BoxInfo& box);

}  // namespace rehome
