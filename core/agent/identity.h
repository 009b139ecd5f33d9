// This box's disk id, and the stores that it has used.
#pragma once

#include "core/config/config.h"
#include "sdk/internal/box/disk.h"

namespace rehome {

// Nothing before the first `claim_disk`. Code::forbidden if data_dir is another box's.
Result<std::optional<DiskIdentity>> read_disk_identity(const BoxInfo& box);
// The Code::forbidden of a box whose name the fleet gives to another disk.
Failure name_is_taken(const BoxName& box, const DiskId& owner);
// After `claim_disk`: adds a store that has answered to DiskIdentity::stores.
Status note_store_in_use(const BoxInfo& box, const std::string& url);

// For whoever is about to keep instances in data_dir. Makes it and its disk id if need be, and refuses one
// that is another user's or another box's.
Result<DiskId> claim_disk(const Config& config);

// A machine that was cloned with its disk would pass every other check. If the box's entry is fresh and from
// another boot, this waits for a heartbeat and a half, and fails if somebody renews it. It does not wait if
// `note_machine` has recorded that boot on the same hardware.
// `on_answer` is called as soon as the store has answered, before any listening.
Status check_is_no_clone(Context& context, const Config& config, const DiskId& disk,
                         const std::function<void()>& on_answer);
// Records this boot and this machine's hardware in data_dir, if the hardware can be told from a clone's.
Status note_machine(const Config& config);

}  // namespace rehome
