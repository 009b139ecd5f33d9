// Detects and rolls back hot journals. A writer that dies in a transaction leaves its database half changed,
// with a rollback journal from which the next reader restores the last commit. Such a database must not be
// sent as it is.
#pragma once

#include "plugins/data/replica/wal/database_location.h"
#include "sdk/cpp/hooks/data.h"
#include "sdk/cpp/plugin/context.h"

namespace rehome::replica {

// Returns true if the next reader would roll the database back. The answer means nothing while a writer is
// alive. `databases` are the files of all the instance's databases, since a transaction may span several.
// Fails if the journal names a super-journal that rehome cannot safely act on.
Result<bool> has_hot_journal(const DatabaseLocation& location, const std::vector<Path>& databases);

// Returns true if the database has a hot journal with which a copy of it can be rolled back. The journal of a
// transaction over several databases does not count, since rolling it back could delete the app's
// super-journal.
Result<bool> has_journal_that_can_be_copied(const DatabaseLocation& location);
// Rolls back a scratch copy that has such a journal. Waits with Code::conflict if it has none.
Status roll_back_copy(const Context& context, const DatabaseLocation& copy);

// Lets SQLite roll back each database that has a hot journal, in place and durably. The app must be stopped.
// Waits if a database is locked or not writable, and fails if only the app can roll it back.
Status roll_back_hot_journals(Context& context, const DatabaseFiles& request);

}  // namespace rehome::replica
