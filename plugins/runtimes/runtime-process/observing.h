// The hooks that ask something of a tree of processes.
#pragma once

#include "plugins/lib/runtime/observer.h"
#include "plugins/lib/runtime/queries.h"
#include "plugins/runtimes/runtime-process/tree.h"

namespace rehome::runtime {

AppRun run_of(const Tree& tree);

Status observe(Call& call, const InstanceRequest& request);
Status probe(Call& call, const ProbeRequest& request);
Result<OutsideDatabases> outside_databases(Call& call, const InstanceRequest& request);
Status post(Call& call, const PostRequest& request);

}  // namespace rehome::runtime
