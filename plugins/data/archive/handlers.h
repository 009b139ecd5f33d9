// The archive's hooks. sdk/cpp/hooks/data.h has their contracts.
#pragma once

#include "sdk/cpp/hooks/data.h"
#include "sdk/cpp/plugin/call.h"

namespace rehome::archiving {

Result<Survey> survey(Call& call, const TreeRequest& request);
Result<SentFiles> send(Call& call, const SendRequest& request);
Result<TreeDigest> digest(Call& call, const TreeDigestRequest& request);
Status apply(Call& call, const ApplyRequest& request);
Result<PatchedFiles> patch(Call& call, const PatchRequest& request);
Result<Assembled> assemble(Call& call, const AssembleRequest& request);
Result<OwnerChanges> check_permissions(Call& call, const PermissionsRequest& request);
Result<Warnings> copy(Call& call, const CopyRequest& request);

}  // namespace rehome::archiving
