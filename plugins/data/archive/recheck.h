// Proving that a tree held still while it was scanned.
#pragma once

#include "plugins/data/archive/ledger.h"
#include "plugins/data/archive/walk.h"

namespace rehome::archiving {

// Taken before the scan, which cannot itself notice a change ahead of it. It reads no content.
Result<Digest> glance_at(const Context& context, const Scope& scope);

// Walks it again, and waits if it differs from the ledger that the scan wrote, or lacks a listed database.
// Otherwise the ledger shows the tree as it was between the two walks; with a glance, also as it was before
// them. The mtimes of directories and databases do not count: opening a database may change them.
Status confirm_unchanged(const Context& context, const Scope& scope, const std::optional<Digest>& glance,
                         const LedgerDraft& scanned);

}  // namespace rehome::archiving
