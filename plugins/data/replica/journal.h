// Hot journals. A writer that dies in mid-transaction leaves its database half changed, and beside it a
// journal from which the next reader restores the last commit.
#pragma once

#include "plugins/data/replica/wal/database_location.h"
#include "sdk/cpp/hooks/data.h"
#include "sdk/cpp/plugin/context.h"

namespace rehome::replica {

// Whether the next reader would roll the database back. This means nothing while a writer lives.
// `databases` are the files of all the instance's databases, since a transaction may span several.
Result<bool> has_hot_journal(const DatabaseLocation& location, const std::vector<Path>& databases);

// Whether the database has a hot journal with which a copy of it can be rolled back. One of a transaction
// over several databases does not count, since its rollback could delete the app's super-journal.
Result<bool> has_journal_that_can_be_copied(const DatabaseLocation& location);
// For a scratch copy with such a journal.
Status roll_back_copy(const Context& context, const DatabaseLocation& copy);

Status roll_back_hot_journals(Context& context, const DatabaseFiles& request);

}  // namespace rehome::replica
