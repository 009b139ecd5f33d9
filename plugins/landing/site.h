// What the landing's items share.
#pragma once

#include "plugins/common/footprint.h"
#include "sdk/model/hooks/registry.h"
#include "sdk/model/hooks/roles.h"
#include "sdk/model/parking.h"

namespace rehome::landing {

// For what a move finds in its way.
Parking parking_for(Call& call, const ItemRequest& request);
Result<Row> row_of(Call& call, const HostName& host);

}  // namespace rehome::landing
