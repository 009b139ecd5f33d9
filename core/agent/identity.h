// The identity of this box's data_dir: a random disk id, the name of the box that it belongs to, and the
// stores that it has used. The fleet ties a box's name to one disk id, so that two machines cannot act as one
// box. The agent and the commands that set up a box or create an instance use this.
#pragma once

#include "core/config/config.h"
#include "sdk/internal/box/disk.h"

namespace rehome {

// Creates data_dir and its identity if need be, durably, and returns the disk id. Call it before keeping
// instances there. Fails with Code::forbidden if data_dir is another user's or another box's.
Result<DiskId> claim_disk(const Config& config);
// Returns nothing before the first claim_disk(). Fails with Code::forbidden if data_dir is another box's.
Result<std::optional<DiskIdentity>> read_disk_identity(const BoxInfo& box);
// Adds a store that has answered to DiskIdentity::stores, durably. It does nothing before claim_disk().
Status note_store_in_use(const BoxInfo& box, const std::string& url);
// Returns the error, with Code::forbidden, for a box whose name the fleet gives to the disk `owner`.
Failure name_is_taken(const BoxName& box, const DiskId& owner);

// Detects a machine that was cloned together with its disk, which would pass every other check. If the box's
// fleet entry is fresh and from another boot, this waits for a heartbeat and a half, and fails with
// Code::forbidden if the entry is renewed. It does not wait if note_machine() recorded that boot on the same
// hardware. A store that is out of reach passes. `on_answer` is called once the store has answered, before
// the wait.
Status check_is_no_clone(Context& context, const Config& config, const DiskId& disk,
                         const std::function<void()>& on_answer);
// Records this boot and this machine's hardware in data_dir, if the hardware can be told from a clone's.
Status note_machine(const Config& config);

}  // namespace rehome
