// The hooks that ask something of the app: its health, a timer's work, its version.
#pragma once

#include "sdk/model/call.h"
#include "sdk/model/hooks/runtime.h"

namespace rehome::runtime {

Status probe(Call& call, const ProbeRequest& request);
Result<OutsideDatabases> outside_databases(Call& call, const InstanceRequest& request);
Status post(Call& call, const PostRequest& request);
Result<BuildName> version(Call& call, const InstanceRequest& request);

}  // namespace rehome::runtime
