// replica.send: sends the blocks that differ from the base round's.
#pragma once

#include "plugins/data/replica/change_tracker.h"
#include "sdk/cpp/hooks/data.h"
#include "sdk/cpp/plugin/context.h"
#include "sdk/internal/crypto/key.h"

namespace rehome::replica {

Result<SentDatabases> send_round(Context& context, const Key& key, const SendRequest& request,
                                 Followers& followers, int64_t scratch_reserve = 0);

Result<DatabaseFiles> apply_round(Context& context, const Key& key, const ApplyRequest& request);

// archive.patch must have applied the round first, since it creates the files of new databases.
Status patch_databases(Context& context, const Key& key, const PatchRequest& request);

Result<Digests> digest_databases(Context& context, const DatabaseDigestRequest& request);

Result<Verified> verify_databases(Context& context, const VerifyRequest& request);

}  // namespace rehome::replica
