// What a rollback's target finds in its stopped instance, and how it sends that back.
#pragma once

#include "plugins/roles/rollback/handback.h"
#include "sdk/cpp/hooks/roles.h"

namespace rehome::rollback {

// Reads everything. `sealed` is what was installed. It fails for what needs a person.
Result<StopReport> take_stock(Call& call, const Key& key, const RoleRequest& request, const Seal& sealed);

// Sends what changed, and publishes the return seal. It fails unless the data is as `stopped` says.
Status send_return(Call& call, const Key& key, const RoleRequest& request, const Seal& sealed,
                   const StopReport& stopped);

}  // namespace rehome::rollback
