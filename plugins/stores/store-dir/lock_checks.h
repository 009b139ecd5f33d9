// File systems that are known to keep their locks to one machine.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "plugins/stores/store-dir/root.h"
#include "sdk/cpp/hooks/store.h"
#include "sdk/internal/os/files.h"

namespace rehome::store_dir {

// For a line of /proc/self/mountinfo: why it cannot hold a store, as the words after "its"; or nothing.
std::optional<std::string> flaw_in_mount(std::string_view line);
// The same for the mount that holds `path`, or would. Nothing, too, if the kernel does not say which that is.
std::optional<std::string> flaw_in_file_system(const Path& path);

// Each box in turn holds a lock, which the other must fail to take. The holder then changes objects that the
// other has just read, and unlocks. The other must see the changes as soon as it has the lock.
//
// Both boxes get the same findings. No finding rests on timing: without the other's part, the call waits.
Result<StoreFindings> prove_with_other_box(const Path& path, const ProofRequest& request,
                                           const Context& context);

}  // namespace rehome::store_dir
