// Copies a busy database that has a rollback journal. Any lock on it could give its app "database is locked",
// so none is taken: the copy is made while the app writes, and corrected while the app is paused.
#pragma once

#include "plugins/data/replica/locked_copy.h"

namespace rehome::replica {

// Says whether `copy`, an empty file, is now as of one commit. Adds the time of each pause to `scratch`.
Result<bool> copy_with_pause(const Context& context, const Place& place, Scratch& scratch, const File& copy);

}  // namespace rehome::replica
