// The functions behind the replica's hooks, for plugin.cpp and the unit tests. sdk/cpp/hooks/data.h has the
// hooks' contracts. Calls for different instances may run at the same time.
#pragma once

#include "plugins/data/replica/change_tracker.h"
#include "sdk/cpp/hooks/data.h"
#include "sdk/cpp/plugin/context.h"
#include "sdk/internal/crypto/key.h"

namespace rehome::replica {

// replica.send: stores the blocks that differ from the base round's. On success the round's state is durable
// in `request.state_dir`, unless that is empty or the round is the last. Scratch copies leave at least
// `scratch_reserve` bytes free on the disk of `state_dir`.
Result<SentDatabases> send_round(Context& context, const Key& key, const SendRequest& request,
                                 Followers& followers, int64_t scratch_reserve = 0);

// replica.apply: brings the staging directory, which has one file per database, up to the given round. The
// files are durable on return. A call that failed or was interrupted may be repeated.
Result<DatabaseFiles> apply_round(Context& context, const Key& key, const ApplyRequest& request);

// replica.patch: writes a round that a rollback returns into the source's own databases. archive.patch must
// have applied the round first, because it creates the files of new databases.
Status patch_databases(Context& context, const Key& key, const PatchRequest& request);

// replica.digest: reads each image in full. Waits if a database is missing, or changes while it is read.
Result<Digests> digest_databases(Context& context, const DatabaseDigestRequest& request);

// replica.verify: runs SQLite's integrity check on each image, without writing to any file.
Result<Verified> verify_databases(Context& context, const VerifyRequest& request);

}  // namespace rehome::replica
