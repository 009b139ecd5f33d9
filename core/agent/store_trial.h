// Whether this box's stores do what it needs of them.
#pragma once

#include "core/host/task.h"
#include "sdk/cpp/hooks/store.h"
#include "sdk/cpp/types/box.h"

namespace rehome {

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
