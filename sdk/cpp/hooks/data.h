// The hooks that copy an instance's data. The replica.* hooks handle SQLite databases, and the archive.*
// hooks everything else in the instance's directory. The roles and the standby and export plugins call them.
// types/lane.h explains rounds and segments.
//
// A source calls archive.survey, and then both send hooks for each round. A target calls both apply hooks for
// each round, which build a copy in staging directories, and then archive.assemble, which joins the two into
// one tree. A rollback's source calls the patch hooks instead, which change its own directory in place.
//
// Safety. No hook changes the directory that it sends from, except replica.checkpoint. Every call can be
// repeated after a crash at any point.
//
// Threads. Calls may overlap, also for one instance: a round's databases and files are sent concurrently. The
// caller must not use one staging or state directory in two calls at once.
//
// Errors. Stored input that is missing, altered or cannot be decrypted fails with Code::corrupt. A problem
// with a disk or with the store waits.
#pragma once

#include "sdk/cpp/hooks/hook.h"
#include "sdk/cpp/types/app.h"
#include "sdk/cpp/types/lane.h"

namespace rehome {

struct TreeRequest {
  Path dir;
  Selection selection;
  // Paths that an earlier round treated as databases. An encrypted database that is closed cannot be
  // recognised in any other way.
  std::vector<Path> known_databases;
  REHOME_FIELDS(dir, selection, known_databases)
};

// A path that stays behind or could not be checked, with the reason.
struct Note {
  Path path;
  std::string reason;
  REHOME_FIELDS(path, reason)
};

// What a directory holds.
struct Survey {
  std::vector<Path> databases;  // Relative paths, sorted bytewise.
  int64_t entries = 0;          // The number of files, directories and links.
  // The size of all databases and files, without holes. A first round reports its progress against this.
  int64_t bytes = 0;
  std::vector<Note> notes;  // The first 100 paths that would stay behind.
  // Input for archive.check_permissions, in the archive's own format: an example of each owner and of each
  // kind of attribute.
  std::vector<std::string> permissions;
  REHOME_FIELDS(databases, entries, bytes, notes, permissions)
};

// The arguments of both replica.send and archive.send.
struct SendRequest {
  HostName host;
  Path dir;  // The instance's directory.
  Selection selection;
  std::vector<Path> databases;  // From the survey.
  std::string store;            // The URL of the data store. Empty means the control store.
  std::string prefix;           // The keys of the segments begin with this.
  RoundId round;                // The id of the new round.
  // The round to send the changes since, or unset to send everything. The call fails with Code::not_found if
  // `state_dir` no longer knows that round.
  std::optional<RoundId> base;
  // A directory in which the provider remembers rounds. After the call it knows both `base` and `round`.
  Path state_dir;
  // False while the app runs: the round may then be torn, and a later round repairs that. True when nothing
  // writes: the round is then exact as of one moment, or else the call waits.
  bool stopped = false;
  // The round belongs to a live move. It should cost only as much as has changed, since a full audit follows
  // later. The replica keeps following WAL databases until a stopped round or replica.unfollow.
  bool live = false;
  // For a rollback's round: what this box recorded about `base` when it received that round, which is used in
  // place of `state_dir`. For the replica it is ApplyRequest::memory. For the archive it is the
  // TreeDigestRequest::cache of a tree with that round's digest. It is only read.
  Path learnt;
  // This is the stopped round of a live move, so clients are waiting. No round will build on it, so it need
  // not be remembered. `databases` are then those of `base`, and not from a new survey.
  bool last = false;
  // For a running app: the databases to read from a scratch copy that is consistent as of one commit. If such
  // a database has a rollback journal, `app_processes` and their descendants are paused while the copy is
  // completed.
  std::vector<Path> locked;
  std::vector<ProcessId> app_processes;
  int64_t reserve = 0;  // The bytes that the segments must leave free in a directory store.
  // For a standby round: when its survey began. A database that was created later is left out of the round.
  std::optional<Time> surveyed_at;
  // For a `live` round of a running app: once the tree has this many bytes of files, the archive may leave
  // further new files to a later round. It counts them in `unsent_files`.
  std::optional<int64_t> file_budget;
  // For a `live` round: the instance sleeps, so no database needs to be followed. It may still wake.
  bool asleep = false;
  REHOME_FIELDS(host, dir, selection, databases, store, prefix, round, base, state_dir, stopped, live, learnt,
                last, locked, app_processes, reserve, surveyed_at, file_budget, asleep)
};

struct SentDatabases {
  std::vector<Segment> segments;
  std::vector<Database> databases;  // All databases as of this round, whether they changed or not.
  Duration paused = 0ms;            // How long the app was paused for `locked`.
  REHOME_FIELDS(segments, databases, paused)
};

struct SentFiles {
  std::vector<Segment> segments;
  Digest digest;  // Of the whole tree as of this round.
  // The size of all files as this round read them, without holes or databases. Round::bytes must be at least
  // this, because archive.apply writes no more than that. A survey's figure may be too low, since files can
  // grow after it.
  int64_t bytes = 0;
  // For a `last` round: a new survey would have found exactly the request's `databases`. False if that is not
  // known.
  bool confirms_databases = false;
  // For a `last` round that examined each path only once, before it stored anything: how long that walk took.
  std::optional<Duration> only_walk;
  std::vector<Path> torn;  // As Round::torn_files.
  // With `surveyed_at`: those of the request's `databases` that no longer existed, and so are not in the
  // tree.
  std::vector<Path> vanished;
  bool carries_acls = false;  // This and the next are as in Round.
  int64_t unsent_files = 0;
  REHOME_FIELDS(segments, digest, bytes, confirms_databases, only_walk, torn, vanished, carries_acls,
                unsent_files)
};

// The arguments of both replica.apply and archive.apply. Rounds must be applied in the order of their chain,
// and a round that was interrupted must be applied again.
struct ApplyRequest {
  HostName host;
  std::string store;  // The URL of the store that has the segments.
  Round round;        // The caller must have authenticated it.
  Path staging;       // The provider's own directory, which is empty before the first round.
  // Optional. A directory that outlives `staging`, in which the replica keeps the hashes of what it has
  // applied.
  Path memory;
  // If not empty: a stopped directory that holds what `round` describes, under `selection`. Staging then
  // begins as a copy of that directory, in place of this round and all before it, and no segment is read.
  Path seed;
  std::optional<Selection> selection;
  bool last = false;  // Clients are waiting, so the call should cost only as much as the round changes.
  // The call waits rather than leave fewer than this many bytes free on the disk of `staging`.
  int64_t reserve = 0;
  REHOME_FIELDS(host, store, round, staging, memory, seed, selection, last, reserve)
};

// The arguments of both patch hooks, which apply the changes that a rollback returns to the source's own
// directory. The app must be stopped. Nothing is overwritten or removed until it is durable in `replaced`,
// and whatever the round does not change is not touched.
struct PatchRequest {
  HostName host;
  std::string store;
  // The caller must have authenticated it. If it has no base of its own, it replaces everything that moves.
  Round round;
  Round base;  // Describes what `dir` held before the first attempt.
  Path dir;
  Selection selection;
  Path replaced;     // A parked folder on the file system of `dir`. docs/formats-files.md has its layout.
  std::string user;  // The app's user, as in AssembleRequest.
  // If true, a directory that the round removes is kept if it holds excluded paths, with only those left in
  // it.
  bool keeps_excluded = false;
  REHOME_FIELDS(host, store, round, base, dir, selection, replaced, user, keeps_excluded)
};

struct PatchedFiles {
  // The directories that `keeps_excluded` kept. The round's digest does not include them.
  std::vector<Path> kept;
  REHOME_FIELDS(kept)
};

struct DatabaseFile {
  Path path;  // Relative to the instance's directory. Errors use this name.
  Path file;  // Where the file is now, such as in a staging directory.
  REHOME_FIELDS(path, file)
};

struct DatabaseFiles {
  std::vector<DatabaseFile> databases;
  // From replica.apply, if it was given a `memory`: the current digest of each file, computed from what was
  // written.
  std::vector<Digest> digests;
  REHOME_FIELDS(databases, digests)
};

struct FollowedHost {
  HostName host;
  REHOME_FIELDS(host)
};

struct Readers {
  std::vector<ProcessId> readers;
  REHOME_FIELDS(readers)
};

struct DatabaseDigestRequest {
  HostName host;
  std::vector<DatabaseFile> databases;
  REHOME_FIELDS(host, databases)
};

struct Digests {
  std::vector<Digest> digests;  // In the order of the request.
  REHOME_FIELDS(digests)
};

struct VerifyRequest {
  std::vector<DatabaseFile> databases;
  Integrity integrity = Integrity::quick;
  // If true, damage is listed in the answer. If false, the first damaged database fails the call with
  // Code::corrupt.
  bool lists_damage = false;
  REHOME_FIELDS(databases, integrity, lists_damage)
};

// What SQLite's check found wrong with one database.
struct Damage {
  Path path;
  std::string reason;  // For the operator, as in a Note.
  // SQLite's distinct findings about the file's structure, without the numbers and names that change as an
  // app writes. Empty if it found only rows that break a constraint.
  std::vector<std::string> kinds;
  bool is_complete = true;  // False if the check ended early, so that there may be other kinds.
  REHOME_FIELDS(path, reason, kinds, is_complete)
};

struct Verified {
  std::vector<Note> warnings;  // The databases that could not be checked, or not fully.
  std::vector<Damage> damage;
  REHOME_FIELDS(warnings, damage)
};

struct Warnings {
  std::vector<Note> warnings;
  REHOME_FIELDS(warnings)
};

struct AssembleRequest {
  Path staging;                         // As given to archive.apply.
  std::vector<DatabaseFile> databases;  // As replica.apply returned them.
  std::string user;  // The app's user, who is to own the data. If empty, each entry keeps its owner.
  // More rounds may follow. The call does what it can now, so that the last call costs only what has changed
  // since, and it links no database. The tree that it returns is good only for warming a digest's cache.
  bool ahead = false;
  // If true, an owner, an ACL or a capability that this box cannot set is left out instead of failing the
  // call.
  bool best_effort = false;
  REHOME_FIELDS(staging, databases, user, ahead, best_effort)
};

struct Assembled {
  Path tree;  // Complete and synced, and ready to be renamed into place.
  // What `best_effort` left out. Unless this is empty, the tree may be open to users who had no access on the
  // source.
  std::vector<Note> left_out;
  REHOME_FIELDS(tree, left_out)
};

struct PermissionsRequest {
  Path dir;                              // Where the instance is to land on this box. It may be absent.
  std::string user;                      // As in AssembleRequest.
  std::vector<std::string> permissions;  // From the source's survey.
  REHOME_FIELDS(dir, user, permissions)
};

struct OwnerChanges {
  std::vector<std::string> notes;  // A sentence for each owner whose name or number differs on this box.
  REHOME_FIELDS(notes)
};

struct TreeDigestRequest {
  HostName host;
  Path dir;
  Selection selection;
  std::vector<Path> databases;  // The paths whose content is the replica's, and so is not hashed.
  // A file in which to remember hashes, so that unchanged files are not read again. If empty, every file is
  // read.
  Path cache;
  bool last = false;  // Clients are waiting, so updating `cache` should cost only as much as has changed.
  // If there is no `cache`: this and `base` are as in SendRequest. What is remembered of that round may save
  // reading files, and is not changed.
  Path state_dir;
  std::optional<RoundId> base;
  REHOME_FIELDS(host, dir, selection, databases, cache, last, state_dir, base)
};

struct TreeDigest {
  Digest digest;
  REHOME_FIELDS(digest)
};

struct CopyRequest {
  Path from;
  Path to;           // Must be absent, and not inside `from` except in its `.rehome`.
  std::string user;  // As in AssembleRequest.
  REHOME_FIELDS(from, to, user)
};

namespace hooks {

constexpr unsigned data_reader = trait::safety | trait::bulk;
constexpr unsigned data_writer = data_reader | trait::effect;

// No process may have the databases open, because this hook writes to them.
inline constexpr Hook<DatabaseFiles> replica_checkpoint{
    "replica.checkpoint", data_writer,
    "Rolls back the hot journals of a stopped app's databases, and repairs WAL checksums that would hide its "
    "commits."};

// On ok, every segment in the answer is durable in the store.
inline constexpr Hook<SendRequest, SentDatabases> replica_send{
    "replica.send", data_writer,
    "Stores the database pages that changed since the base round, including commits that are still in a "
    "WAL."};

inline constexpr Hook<FollowedHost, Readers> replica_readers{
    "replica.readers", trait::safety,
    "Lists the processes with which the replica follows the host's databases. They only read, so they do not "
    "count against a stop."};

inline constexpr Hook<FollowedHost> replica_unfollow{
    "replica.unfollow", trait::safety,
    "Stops following the host's databases. Succeeds if they are not being followed."};

inline constexpr Hook<ApplyRequest, DatabaseFiles> replica_apply{
    "replica.apply", data_writer,
    "Applies a round's pages to the staging directory, durably, and returns where each of the round's "
    "databases is staged."};

inline constexpr Hook<PatchRequest> replica_patch{
    "replica.patch", data_writer,
    "Writes the pages of a rollback's round into the source's own databases, after parking the pages that "
    "they replace."};

// The digest is meaningful only if nothing writes to the database meanwhile.
inline constexpr Hook<DatabaseDigestRequest, Digests> replica_digest{
    "replica.digest", data_reader,
    "Reads each database in full, including commits that are still in a WAL, and returns its digest."};

inline constexpr Hook<VerifyRequest, Verified> replica_verify{
    "replica.verify", data_reader,
    "Runs SQLite's integrity check without changing any file, and reports what it found or could not check."};

// The app may be running.
inline constexpr Hook<TreeRequest, Survey> archive_survey{
    "archive.survey", data_reader,
    "Walks a directory, measures it and finds its databases. Fails if the directory holds anything that "
    "makes a move impossible."};

// On ok, every segment in the answer is durable in the store.
inline constexpr Hook<SendRequest, SentFiles> archive_send{
    "archive.send", data_writer,
    "Stores what changed since the base round as pax tar archives. That covers everything but the content of "
    "databases."};

inline constexpr Hook<ApplyRequest> archive_apply{
    "archive.apply", data_writer,
    "Applies a round's files to the staging directory, durably, and writes nothing outside it."};

inline constexpr Hook<PatchRequest, PatchedFiles> archive_patch{
    "archive.patch", data_writer,
    "Applies the files of a rollback's round to the source's own directory, after parking what they "
    "replace."};

// Call it after both apply hooks have succeeded for the same round.
inline constexpr Hook<AssembleRequest, Assembled> archive_assemble{
    "archive.assemble", data_writer,
    "Links the staged databases into the staged tree, and gives every entry its owner, mode and modification "
    "time."};

inline constexpr Hook<PermissionsRequest, OwnerChanges> archive_check_permissions{
    "archive.check_permissions", trait::safety,
    "Fails unless this box can set the owners, ACLs and attributes of a surveyed tree. Reports the owners "
    "that will differ here."};

inline constexpr Hook<TreeDigestRequest, TreeDigest> archive_digest{
    "archive.digest", data_reader,
    "Returns the digest of a directory, which equals the one that archive.send returns for the same "
    "content."};

// It serves `instance create --from`, and nothing may write to the original meanwhile. The copy appears
// complete and durable, or not at all.
inline constexpr Hook<CopyRequest, Warnings> archive_copy{
    "archive.copy", data_writer,
    "Copies a directory on this box byte for byte, with all the metadata that a move would keep."};

}  // namespace hooks
}  // namespace rehome
