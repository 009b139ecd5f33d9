// `rehome store move`: moves the control store, as core/protocol/store_move.h describes.
#pragma once

#include "core/host/task.h"
#include "core/protocol/refusal.h"

namespace rehome {

struct MovedStore {
  int64_t objects = 0;
  int64_t bytes = 0;
  std::vector<BoxName> late;  // The boxes that have not been heard from in the new store yet.
  REHOME_FIELDS(objects, bytes, late)
};

// Moves the store to `url`, which must be absent or empty. Until every box has answered that it can use it,
// nothing in the old store changes. If this is cut short after that, the agents see an outage until it is
// called again.
Refusable<MovedStore> move_store(Task& task, const std::string& url,
                                 const std::function<void(const std::string&)>& say);

}  // namespace rehome
