// The replica: moves SQLite databases in rounds of changed pages. docs/formats-data.md has the formats.
#include "plugins/data/replica/handlers.h"
#include "plugins/data/replica/journal.h"
#include "plugins/data/replica/wal_commits.h"
#include "sdk/cpp/hooks/store.h"
#include "sdk/cpp/plugin/provider.h"

namespace rehome::replica {
namespace {

// From replica.send, Code::not_found means a forgotten base round, and never a file that is missing for now.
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
