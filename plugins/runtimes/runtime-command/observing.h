// The hooks that ask something of a service.
#pragma once

#include "plugins/lib/runtime/queries.h"

namespace rehome::runtime {

Status observe_service(Call& call, const InstanceRequest& request);
Status probe_service(Call& call, const ProbeRequest& request);
Result<OutsideDatabases> service_outside_databases(Call& call, const InstanceRequest& request);
Status post_to_service(Call& call, const PostRequest& request);
Result<RuntimeWarnings> check_service(Call& call, const InstanceRequest& request);

}  // namespace rehome::runtime
