// The archive plugin copies everything in an instance's directory (its tree) except the content of its
// databases, which the replica copies. It works in rounds, each of which holds what changed since an earlier
// round, its base. docs/formats-files.md defines the formats.
//
// Before a round, survey.cpp finds the databases (recognizer.h), checks the limits (limits.h), and collects
// the owners and ACLs that the target must be able to keep (permissions.h).
//
// Sending a round (send.cpp):
//   1. file_list.h        Opens the list of the files and block hashes of the base round.
//   2. stat_cache.h       In the pause of a live move, finds the subtrees that need not be visited.
//   3. scan.h             Walks the tree (walk.h), compares it with the list, and emits the differences
//                         (changes.h). It also writes the new list and computes the digest (tree_hash.h).
//   4. file_segment.h     Packs the differences into tar segments, which are then stored.
//   5. consistent_read.h  If the app is stopped and step 2 did not apply, proves that nothing changed.
//
// Applying a round (staging.cpp):
//   1. file_segment.h     Parses and validates the segments.
//   2. staged_tree.h      Writes their content to the staging directory.
//   3. assembler.h        In archive.assemble, adds hard links, databases, owners (owners.h) and modes.
// In a rollback, patch.cpp applies the segments to the source's own directory instead.
//
// Verifying a copy (digest() in send.cpp) is the same scan with nothing sent. copy.cpp feeds a scan straight
// into a staged tree, to copy a directory on one box.
#include "plugins/data/archive/handlers.h"
#include "plugins/data/archive/plugin_state.h"
#include "sdk/cpp/hooks/seams.h"
#include "sdk/cpp/hooks/store.h"
#include "sdk/cpp/plugin/provider.h"

namespace rehome::archiving {
namespace {

sdk::Plugin describe() {
  Provider provider("archive");
  provider.keep([](const Setup&) { return std::make_shared<PluginState>(); });
  provider.provide(hooks::archive_survey, survey);
  provider.provide(hooks::archive_send, send, {hooks::store_put}, {hooks::progress, hooks::fault});
  provider.provide(hooks::archive_apply, apply, {hooks::store_get}, {hooks::progress, hooks::fault});
  provider.provide(hooks::archive_patch, patch, {hooks::store_get}, {hooks::progress, hooks::fault});
  provider.provide(hooks::archive_assemble, assemble, {}, {hooks::fault});
  provider.provide(hooks::archive_check_permissions, check_permissions);
  provider.provide(hooks::archive_digest, digest, {}, {hooks::progress});
  provider.provide(hooks::archive_copy, copy, {}, {hooks::replica_checkpoint, hooks::fault});
  return provider.plugin();
}

}  // namespace
}  // namespace rehome::archiving

REHOME_EXPORT_PLUGIN(rehome::archiving::describe)
