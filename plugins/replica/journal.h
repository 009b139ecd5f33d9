// Hot journals. A writer that dies in mid-transaction leaves its database half changed, and beside it a
// journal from which the next reader restores the last commit.
#pragma once

#include "plugins/replica/place.h"
#include "sdk/model/context.h"
#include "sdk/model/hooks/data.h"

namespace rehome::replica {

// Whether the next reader would roll the database back. This means nothing while a writer lives.
// `databases` are the files of all the instance's databases, since a transaction may span several.
Result<bool> has_hot_journal(const Place& place, const std::vector<Path>& databases);

Status roll_back_hot_journals(Context& context, const DatabaseFiles& request);

}  // namespace rehome::replica
