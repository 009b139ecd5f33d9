// The functions behind the archive's hooks, for plugin.cpp and the unit tests. sdk/cpp/hooks/data.h has the
// hooks' contracts. The state of `call` must be a PluginState. Calls for different instances may run at the
// same time.
#pragma once

#include "sdk/cpp/hooks/data.h"
#include "sdk/cpp/plugin/context.h"

namespace rehome::archiving {

// In survey.cpp.
Result<Survey> survey(Call& call, const TreeRequest& request);
// In send.cpp.
Result<SentFiles> send(Call& call, const SendRequest& request);
Result<TreeDigest> digest(Call& call, const TreeDigestRequest& request);
// In staging.cpp.
Status apply(Call& call, const ApplyRequest& request);
// In patch.cpp.
Result<PatchedFiles> patch(Call& call, const PatchRequest& request);
// In staging.cpp.
Result<Assembled> assemble(Call& call, const AssembleRequest& request);
// In permissions.cpp.
Result<OwnerChanges> check_permissions(Call& call, const PermissionsRequest& request);
// In copy.cpp.
Result<Warnings> copy(Call& call, const CopyRequest& request);

}  // namespace rehome::archiving
