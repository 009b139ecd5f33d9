// Checks that a directory can hold a store that several boxes share. Compare-and-swap there depends on locks
// that all machines honour, and on reads that are not stale. One check looks at the mount's type and options,
// and the other is a test that two boxes run together.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "plugins/stores/store-dir/root.h"
#include "sdk/cpp/hooks/store.h"
#include "sdk/internal/os/files.h"

namespace rehome::store_dir {

// Takes a line of /proc/self/mountinfo. If that mount is known to keep its locks to one machine, returns the
// reason, worded to follow "its".
std::optional<std::string> flaw_in_mount(std::string_view line);
// The same for the mount of `path`, which need not exist. Returns nothing if the kernel does not say which
// mount that is.
std::optional<std::string> flaw_in_file_system(const Path& path);

// Implements store.prove, which two boxes call at the same time. Each in turn holds a lock, which the other
// must fail to take. The holder then changes objects that the other has just read, and unlocks. The other
// must see the changes as soon as it has the lock.
//
// Both boxes get the same findings. No finding depends on timing: if the other box does not do its part in
// time, the call waits with Code::unavailable.
Result<StoreFindings> prove_with_other_box(const Path& path, const ProofRequest& request,
                                           const Context& context);

}  // namespace rehome::store_dir
