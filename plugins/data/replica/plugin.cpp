// The replica plugin copies SQLite databases between boxes in rounds. Each round holds the 4 KiB blocks that
// changed since an earlier round, its base. The unit of work is a database's image: the file with the commits
// of its WAL applied (image.h). docs/formats-data.md defines the formats.
//
// Sending a round (send.cpp):
//   1. round_state.h      Loads the block hashes of the base round.
//   2. change_tracker.h   Asks wal-follower which blocks have changed since. If unknown, all are read.
//   3. database_reader.h  Opens the image, and finds out whether what it reads is as of one commit.
//                         scratch_copy.h and app_pause.h force that for a standby copy of a busy database.
//   4. image_scanner.h    Reads and hashes the blocks.
//   5. page_segment.h     Packs the blocks whose hashes differ into segments, and stores them.
//   6. hash_tree.h        Updates the digest. round_state.h saves it as the base of the next round.
//
// Applying a round:
//   apply.cpp             Writes the blocks to one staged file per database, and updates its digest.
//   patch.cpp             In a rollback, writes them into the source's own databases instead.
//
// Verifying a copy:
//   verify.cpp            Computes digests, and runs SQLite's integrity check through connection.h.
//
// Before a stopped app's databases are sent, replica.checkpoint rolls back hot journals (journal.h) and
// repairs WAL checksums (wal_commits.h).
//
// follower/ and resumer/ are the helper programs wal-follower and app-resumer. wal/ is the code that this
// plugin shares with wal-follower.
#include "plugins/data/replica/handlers.h"
#include "plugins/data/replica/journal.h"
#include "plugins/data/replica/wal_commits.h"
#include "sdk/cpp/hooks/seams.h"
#include "sdk/cpp/hooks/store.h"
#include "sdk/cpp/plugin/provider.h"

namespace rehome::replica {
namespace {

// To the caller of replica.send, Code::not_found means that the base round is no longer known. So a file that
// is temporarily missing is reported with another code.
Error reserve_not_found_for_base(Error error) {
  if (error.code == Code::not_found && error.outcome == Outcome::wait) error.code = Code::unavailable;
  return error;
}

Status checkpoint(Call& call, const DatabaseFiles& request) {
  TRY(roll_back_hot_journals(call, request));
  for (const DatabaseFile& database : request.databases)
    TRY(repair_frame_checksums(call, TRY(DatabaseLocation::of(database.file))));
  return {};
}

Result<SentDatabases> send(Call& call, const SendRequest& request) {
  return Key::load(call.box().key_file)
      .and_then([&](const Key& key) {
        return send_round(call, key, request, call.state<Followers>(), call.box().reserve_bytes);
      })
      .map_error(reserve_not_found_for_base);
}

Result<Readers> readers(Call& call, const FollowedHost& request) {
  return Readers{call.state<Followers>().readers(request.host)};
}

Status unfollow(Call& call, const FollowedHost& request) {
  call.state<Followers>().end(request.host);
  return {};
}

Result<DatabaseFiles> apply(Call& call, const ApplyRequest& request) {
  const Key key = TRY(Key::load(call.box().key_file));
  return apply_round(call, key, request);
}

Status patch(Call& call, const PatchRequest& request) {
  const Key key = TRY(Key::load(call.box().key_file));
  return patch_databases(call, key, request);
}

sdk::Plugin describe() {
  Provider provider("replica");
  provider.keep([](const Setup&) { return std::make_shared<Followers>(follower_program()); });
  provider.provide(hooks::replica_checkpoint, checkpoint, {}, {hooks::fault});
  provider.provide(hooks::replica_send, send, {hooks::store_put}, {hooks::progress, hooks::fault});
  provider.provide(hooks::replica_readers, readers);
  provider.provide(hooks::replica_unfollow, unfollow);
  provider.provide(hooks::replica_apply, apply, {hooks::store_get}, {hooks::progress, hooks::fault});
  provider.provide(hooks::replica_patch, patch, {hooks::store_get}, {hooks::progress, hooks::fault});
  provider.provide(hooks::replica_digest, digest_databases, {}, {hooks::progress});
  provider.provide(hooks::replica_verify, verify_databases);
  return provider.plugin();
}

}  // namespace
}  // namespace rehome::replica

REHOME_EXPORT_PLUGIN(rehome::replica::describe)
