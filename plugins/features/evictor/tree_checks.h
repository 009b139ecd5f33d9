// The checks that decide whether a directory may be deleted in favour of a copy. They walk the tree
// themselves, and so also find what the archive would pass over. Each failure's reason is a clause that names
// the path.
#pragma once

#include "sdk/cpp/base/digest.h"
#include "sdk/cpp/plugin/context.h"
#include "sdk/cpp/types/app.h"

namespace rehome::evicting {

// Fails if the directory holds something that no copy could bring back. A socket does not count.
Status require_all_can_be_copied(const Context& context, const Instance& instance);

// Fails unless `restored` has every entry of `dir`, with the same type, mode, owner and extended attributes.
// It may lack sockets, and the sidecars of `databases`. No content is compared.
Status require_same_entries(const Context& context, const Path& dir, const Path& restored,
                            const std::vector<Path>& databases);

// Waits if another process has a file below `dir` open, even for reading.
Status require_unused(const Path& dir);

// Returns a hash that changes when anything below `dir` does, but not when the directory, or each of its
// entries, is renamed to another place.
Result<Digest> stamp_of_tree(const Context& context, const Path& dir);

}  // namespace rehome::evicting
