// The hooks that ask something of a tree of processes.
#pragma once

#include "plugins/common/runtime/queries.h"

namespace rehome::runtime {

Status probe(Call& call, const ProbeRequest& request);
Result<OutsideDatabases> outside_databases(Call& call, const InstanceRequest& request);
Status post(Call& call, const PostRequest& request);

}  // namespace rehome::runtime
