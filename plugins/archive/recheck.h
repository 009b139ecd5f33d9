// Proving that a tree held still while it was scanned.
#pragma once

#include "plugins/archive/ledger.h"
#include "plugins/archive/walk.h"

namespace rehome::archiving {

// Walks it again, and waits if it differs from the ledger that the scan wrote, or lacks a listed database.
// The mtimes of directories and databases do not count: merely opening a database changes them.
Status confirm_unchanged(const Context& context, const Scope& scope, const LedgerWriter& scanned);

}  // namespace rehome::archiving
