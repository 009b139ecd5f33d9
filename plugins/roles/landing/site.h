// What the landing's items share.
#pragma once

#include "plugins/lib/role/footprint.h"
#include "sdk/cpp/hooks/registry.h"
#include "sdk/cpp/hooks/roles.h"
#include "sdk/internal/box/parking.h"

namespace rehome::landing {

// For what a move finds in its way.
Parking parking_for(Call& call, const ItemRequest& request);
// Fails if the directory has another path here than `source_dir`, and the app would still be told the old
// one.
Status require_no_old_path(const Instance& instance, const Variables& variables, const Path& source_dir);
// Calls the hook if it is wired. It may have mended such a path, so that is checked afterwards.
Status call_before_start(Call& call, const Record& record, const Instance& instance, const Path& source_dir);

Result<Row> row_of(Call& call, const HostName& host);

}  // namespace rehome::landing
