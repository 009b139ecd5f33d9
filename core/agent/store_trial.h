// Whether this box's stores do what it needs of them.
#pragma once

#include "core/wiring/task.h"
#include "sdk/model/box.h"

namespace rehome {

struct StoreUse {
  const char* name;  // For messages, since a URL may hold credentials.
  std::string url;   // Empty: the control store.
  bool needs_conditions;
};

// The control store comes first.
std::vector<StoreUse> stores_of(const BoxInfo& box);

// Gives what an operator should know. Code::forbidden when the store lacks a condition that it needs.
Result<std::vector<std::string>> probe_store(Context& context, const StoreUse& store);

// Probes each store for an agent, and logs the notes. A data store that is out of reach is only logged too,
// since the box can do much without it.
Status vet_stores(Task& task, const BoxInfo& box);

}  // namespace rehome
