// This box's disk id, and its first contact with a store.
#pragma once

#include "core/config/config.h"
#include "sdk/model/disk.h"

namespace rehome {

// Creates the stores that this box has never used, if they do not exist. It writes nothing on this box.
Status prepare_new_stores(Context& context, const Config& config);

// For whoever is about to keep instances in data_dir. Makes it and its disk id if need be, and refuses one
// that is another user's or another box's.
Result<DiskId> claim_disk(Context& context, const Config& config);

// A machine that was cloned with its disk would pass every other check. If the box's entry is fresh and from
// another boot, this waits for a heartbeat and a half, and fails if somebody renews it.
// `on_answer` is called as soon as the store has answered, before any listening.
Status check_is_no_clone(Context& context, const Config& config, const DiskId& disk,
                         const std::function<void()>& on_answer);

}  // namespace rehome
